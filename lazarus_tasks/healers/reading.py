"""What a look at a target found."""

from dataclasses import dataclass, replace
from datetime import timedelta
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
    # The target must not be touched now. Look again after this long.
    wait: timedelta | None = None
    # The probe passes but cannot see this fault, so only the errors can tell.
    blind: bool = False

    @classmethod
    def present(cls, evidence: str, *, final: bool = False) -> Self:
        return cls(Fault.PRESENT, evidence, final)

    @classmethod
    def gone(cls, evidence: str) -> Self:
        return cls(Fault.GONE, evidence)

    @classmethod
    def cannot_tell(cls, evidence: str) -> Self:
        return cls(Fault.CANNOT_TELL, evidence)

    @classmethod
    def healthy(cls, evidence: str) -> Self:
        return cls.gone(evidence)

    @classmethod
    def unhealthy(cls, evidence: str, *, final: bool = False) -> Self:
        return cls.present(evidence, final=final)

    @classmethod
    def leave_alone(cls, evidence: str, wait: timedelta = timedelta(seconds=5)) -> Self:
        """It is starting, a person has stopped it, or its state cannot be judged."""
        return cls(Fault.CANNOT_TELL, evidence, wait=wait)

    def blind_to(self, what: str) -> Self:
        """For a fault that a probe does not see: passing it proves nothing."""
        if self.fault is not Fault.GONE:
            return self
        said = f"{self.evidence}, which says nothing about {what}"
        return replace(self.cannot_tell(said), blind=True)
