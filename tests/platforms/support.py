"""Commands and a managed target, with the patience that an emulated guest needs."""

import re

from lazarus_tasks.healers import Fault, limits
from tests.platforms.guest import PATIENCE
from tests.stack import clean_environment
from tests.support import event, job_for, lazarus, wait_for
from tests.system.healers.support import Patient, without_managers


def check(folder):
    """What `lazarus check` says has failed, each with the lines that follow it."""
    done = lazarus("check", cwd=folder, env=clean_environment())
    parts = re.split(r"(?m)^(ok|warning|failed) +", done.stdout)
    failed = [
        text for level, text in zip(parts[1::2], parts[2::2], strict=True) if level == "failed"
    ]
    assert done.returncode == bool(failed), done.stdout + done.stderr
    return failed


def init(folder, **variables):
    done = lazarus("init", "--discover", cwd=folder, env=without_managers(folder) | variables)
    assert done.returncode == 0, done.stderr
    return (folder / "lazarus.yaml").read_text()


def has_healed(stack, target, saying=""):
    """Wait for that incident to end verified. A slow manager can add others to its outage."""

    def fits(incident):
        return incident.get("resolution") == "verified" and saying in incident["message"]

    stack.incident(fits, 2 * PATIENCE, target=target)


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

    def job(self, type="service_down", **error):
        return job_for(self.settings, "it", "RESTART_SERVICE", event(type=type, **error))

    def measures(self):
        return limits.readings(self.healer, self.state_dir)

    def keeps(self, name, text):
        """Evidence that is not ready within two seconds is left out, so this tries again."""
        job = self.job()
        wait_for(lambda: text in self.healer.evidence(job).get(name, ""), PATIENCE, (name, text))

    def is_healed(self, type="service_down", **error):
        tried = self.attempt("RESTART_SERVICE", type, error)
        assert tried.outcome == "verified", tried.said
        return tried.said

    def is_refused(self, saying):
        tried = self.attempt("RESTART_SERVICE")
        assert tried.outcome != "verified" and saying in tried.said, tried.said
        return tried
