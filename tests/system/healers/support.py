"""Drive a healer as the heal stage does, and the programs that it heals."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from lazarus_tasks.healers import Ask, Declined, Fault, HealError, Job
from lazarus_tasks.model.remedy import HealingResult
from tests.support import event, job_for, settings_from

OUTCOMES = {Fault.GONE: "verified", Fault.CANNOT_TELL: "unverified", Fault.PRESENT: "failed"}


@dataclass
class Tried:
    outcome: str
    said: str
    job: Job
    final: bool = False
    asked: Ask | None = None
    declined: bool = False


class Patient:
    def __init__(self, folder, config=None, **declaration):
        self.settings = settings_from(folder, {"targets": {"it": declaration}, **(config or {})})
        self.healer = self.settings.targets["it"]
        self.state_dir = job_for(self.settings, "it", "ESCALATE").state_dir

    def health(self):
        return self.healer.health(self.state_dir)

    def well(self):
        return self.health().fault is Fault.GONE

    def attempt(self, action, type="service_down", error=None, **fields):
        job = job_for(self.settings, "it", action, event(type=type, **(error or {})), **fields)
        return self._run(job)

    def rung(self, type, number, **error):
        return [self._run(job) for job in self.jobs_of(type, number, **error)]

    def jobs_of(self, type, number, **error):
        """A job for each step of one rung of the configured ladder."""
        job = job_for(self.settings, "it", "ESCALATE", event(type=type, **error))
        steps = (self.settings.ladders | self.healer.ladders)[job.event.type][number].do
        return [replace(job, step=step) for step in steps]

    def _run(self, job):
        healer, asked = self.healer, None
        try:
            if (reading := healer.check(job)).fault is Fault.GONE:
                return Tried("not_needed", reading.evidence, job)
            job = replace(job, snapshot=healer.snapshot(job))
            if isinstance(done := healer.apply(job), Ask):
                asked, job = done, replace(job, answer=HealingResult(success=True))
            reading = healer.prove(lambda: healer.verify(job))
            said = reading.evidence if asked else f"{done.message}; {reading.evidence}"
            tried = Tried(OUTCOMES[reading.fault], said, job, reading.final, asked)
        except HealError as error:
            tried = Tried("failed", str(error), job, error.final, None, isinstance(error, Declined))
        if tried.outcome == "failed" and job.snapshot is not None and not tried.declined:
            healer.rollback(job)
        return tried


def without_managers(folder):
    """An environment in which discovery finds none of the machine's own managers."""
    return {"PATH": str(folder), "HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/none.sock"}


def web_server(port):
    return [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]


def start(argv, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen([str(word) for word in argv], start_new_session=True, **quiet, **options)


def end(processes):
    for root in processes:
        with suppress(psutil.NoSuchProcess):
            for member in [root, *root.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        if isinstance(root, psutil.Popen):
            root.wait()
