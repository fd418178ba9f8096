"""What a look at a target found."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Fault(StrEnum):
    PRESENT = "present"
    GONE = "gone"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class Reading:
    fault: Fault
    evidence: str
    # Waiting cannot make the fault go.
    final: bool = False

    @classmethod
    def present(cls, evidence: str, *, final: bool = False) -> Self:
        return cls(Fault.PRESENT, evidence, final)

    @classmethod
    def gone(cls, evidence: str) -> Self:
        return cls(Fault.GONE, evidence)

    @classmethod
    def cannot_tell(cls, evidence: str) -> Self:
        return cls(Fault.CANNOT_TELL, evidence)

    def blind_to(self, what: str) -> Self:
        """For a fault that a probe does not see: passing it proves nothing."""
        if self.fault is not Fault.GONE:
            return self
        return self.cannot_tell(f"{self.evidence}, which says nothing about {what}")
