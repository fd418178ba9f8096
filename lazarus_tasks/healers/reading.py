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
