"""A managed target, with the patience that an emulated guest needs."""

from lazarus_tasks.healers import Fault
from tests.platforms.guest import PATIENCE
from tests.support import wait_for
from tests.system.healers.support import Patient


class Managed(Patient):
    def __init__(self, folder, manager, way, **declaration):
        waits = {"timeout": PATIENCE, "readyWithin": PATIENCE}
        way = {"timeout": PATIENCE} | way
        super().__init__(folder, kind="service", **{manager: way}, **waits | declaration)
        self.manager = self.healer.manager

    def state(self):
        return self.healer.managed_state(self.state_dir)

    def becomes(self, fault, saying=""):
        """Wait for such a reading, and return it."""
        seen = []

        def fits():
            seen.append(self.health())
            return seen[-1].fault is fault and saying in seen[-1].evidence

        try:
            wait_for(fits, PATIENCE)
        except AssertionError:
            raise AssertionError(f"never {fault} with {saying!r}; last {seen[-1]}") from None
        return seen[-1]

    def is_well(self, saying=""):
        self.becomes(Fault.GONE, saying)

    def is_down(self, saying=""):
        return self.becomes(Fault.PRESENT, saying).evidence

    def is_left_alone(self, saying):
        assert self.becomes(Fault.CANNOT_TELL, saying).wait

    def is_healed(self):
        tried = self.attempt("RESTART_SERVICE")
        assert tried.outcome == "verified", tried.said
        return tried.said

    def is_refused(self, saying):
        tried = self.attempt("RESTART_SERVICE")
        assert tried.outcome != "verified" and saying in tried.said, tried.said
        return tried
