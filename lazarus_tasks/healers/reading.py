"""What a look at a target found."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import StrEnum
from typing import Self

from lazarus_tasks.model.enums import ErrorType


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
    # Nothing answered at all, as when it is still starting.
    silent: bool = False
    # What stops the probe from judging. A person is told once that has lasted for `tell_after`.
    cause: ErrorType | None = None
    tell_after: timedelta = timedelta(0)
    # What the target's own probe said, if this look included it and it passed.
    passed_probe: str | None = field(default=None, compare=False)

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

    @classmethod
    def unanswered(cls, evidence: str) -> Self:
        return cls(Fault.PRESENT, evidence, silent=True)

    @classmethod
    def cannot_judge(cls, evidence: str, tell_after: timedelta = timedelta(0)) -> Self:
        """As `leave_alone`, for what is unlikely to pass without a person."""
        cause = ErrorType.CONFIG_ERROR
        return replace(cls.leave_alone(evidence), cause=cause, tell_after=tell_after)

    @classmethod
    def worst(cls, readings: "list[Reading]") -> "Reading":
        for fault in (Fault.PRESENT, Fault.CANNOT_TELL):
            if found := next((each for each in readings if each.fault is fault), None):
                return found
        return cls.gone("; ".join(each.evidence for each in readings))

    def as_probe(self) -> Self:
        return replace(self, passed_probe=self.evidence) if self.fault is Fault.GONE else self

    def after(self, probed: "Reading") -> Self:
        return replace(self, passed_probe=probed.passed_probe)

    def blind_to(self, what: str) -> Self:
        """For a fault that a probe does not see: passing it proves nothing."""
        if self.fault is not Fault.GONE:
            return self
        said = f"{self.evidence}, which says nothing about {what}"
        return replace(self.cannot_tell(said), blind=True).after(self)
