"""systemd, through `systemctl` and `journalctl`."""

import getpass
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from lazarus_tasks import process
from lazarus_tasks.healers.managers import listings
from lazarus_tasks.healers.managers.base import (
    Connection,
    Exit,
    Found,
    Manager,
    ManagerError,
    Phase,
    State,
    Usage,
    after_cut,
    local_pid,
)
from lazarus_tasks.model.base import utcnow

Properties = dict[str, str]

_WHOLE_ANSWER = 16 * 1024 * 1024
_LOG_TAIL = 32 * 1024
_STATE = (
    "Id,LoadState,ActiveState,SubState,FreezerState,Result,Job,Restart,NRestarts,MainPID,"
    "RuntimeMaxUSec,ExecMainCode,ExecMainStatus,ExecMainStartTimestamp,"
    "ExecMainStartTimestampMonotonic,ExecMainExitTimestampMonotonic,ActiveExitTimestampMonotonic"
)
_DENIED = ("Access denied", "authentication required", "Permission denied")
# ExecMainCode, as in waitid(2).
_EXITED, _KILLED = "1", ("2", "3")
_POLKIT_RULE = """\
polkit.addRule(function (action, subject) {{
    if (action.id == "org.freedesktop.systemd1.manage-units" && subject.user == {user} &&
        action.lookup("unit") == {unit} &&
        ["restart", "reset-failed"].indexOf(action.lookup("verb")) >= 0) return polkit.Result.YES;
}});"""


def _service(unit: str) -> str:
    return unit if unit.endswith(".service") else f"{unit}.service"


class Systemd(Connection):
    subject = "unit"
    user: bool = False
    """Use the manager of Lazarus's own user, as `systemctl --user` does."""

    def inventory(self) -> list[Found]:
        # A one-shot unit is never "running", so it is never taken for a service.
        return [
            Found(name, running=sub == "running")
            for name, load, _, sub in self._list("--all")
            if load == "loaded"
        ]

    def show(self, units: Sequence[str], properties: str) -> list[Properties]:
        said = self._answer("show", f"--property={properties}", "--", *units)
        return [
            dict(line.partition("=")[::2] for line in block.splitlines())
            for block in said.strip().split("\n\n")
        ]

    def _list(self, *filters: str) -> list[list[str]]:
        options = ("--type=service", "--plain", "--full", "--no-legend", *filters)
        rows = (line.split()[:4] for line in self._answer("list-units", *options).splitlines())
        return [row for row in rows if len(row) == 4]

    def _answer(self, *arguments: str) -> str:
        done = self._systemctl(*arguments)
        if not done.ok:
            raise ManagerError(f"systemd cannot be asked: systemctl {done.summary()}")
        return done.stdout

    def _systemctl(self, *arguments: str, within: timedelta | None = None) -> process.Finished:
        return self._run(["systemctl", "--no-ask-password", *arguments], within)

    def _run(
        self, argv: list[str], within: timedelta | None = None, keep: int = _WHOLE_ANSWER
    ) -> process.Finished:
        return process.run(
            [argv[0], "--no-pager", *["--user"] * self.user, *argv[1:]],
            timeout=(within or self.timeout).total_seconds(),
            env=process.child_environment({"TZ": "UTC", "LC_ALL": "C", "SYSTEMD_COLORS": "0"}),
            keep=keep,
        )


class Unit(Systemd, Manager):
    # No pattern, which `systemctl` would apply to every unit that it fits.
    unit: Annotated[str, Field(pattern=r"^\w[\w:.@\\-]*\Z"), AfterValidator(_service)]
    """The unit's name."""

    def describe(self) -> str:
        return f"have {'the user’s ' * self.user}systemd restart {self.unit}"

    def state(self, state_dir: Path) -> State:
        ask = partial(self._properties, _STATE)
        return listings.state(
            ("systemd", self.user), self.unit, self._runs, lambda: state_of(ask(), utcnow())
        )

    def restart(self, within: timedelta, state_dir: Path) -> str:
        unit = self._properties("ActiveState,Transient")
        # This lifts the start limit. It would also make systemd forget a transient unit.
        if unit["ActiveState"] == "failed" and unit["Transient"] != "yes":
            self._systemctl("reset-failed", "--", self.unit)
        done = self._systemctl("restart", "--", self.unit, within=within)
        if _is_denied(done):
            raise ManagerError(self._how_to_allow(), final=True)
        if done.timed_out:
            return f"asked systemd to restart {self.unit}, which it has not finished"
        # Why a start failed is for the proof to tell.
        if not done.ok and "Job for" not in done.stderr:
            raise ManagerError(f"systemd did not restart {self.unit}: systemctl {done.summary()}")
        return f"systemd restarted {self.unit}"

    def logs(self, lines: int = 20) -> str:
        which = f"--{'user-' * self.user}unit={self.unit}"
        done = self._run(["journalctl", which, f"--lines={lines}", "--output=cat"], keep=_LOG_TAIL)
        kept_out = "systemd-journal" in done.stderr or "insufficient permissions" in done.stderr
        if kept_out and not done.stdout.replace("-- No entries --", "").strip():
            raise ManagerError("Lazarus's user may not read the journal; add it to systemd-journal")
        if not done.ok:
            raise ManagerError(f"journalctl {done.summary()}")
        is_cut = len(done.stdout.encode()) >= _LOG_TAIL
        return (after_cut(done.stdout) if is_cut else done.stdout).rstrip()

    def usage(self) -> Usage:
        shown = self._properties("MemoryCurrent,MemoryMax,CPUUsageNSec")
        # Older versions print the largest number where newer ones say "[not set]".
        figures = {k: int(v) for k, v in shown.items() if v.isdecimal() and int(v) < 2**63}
        cpu = figures.get("CPUUsageNSec")
        return Usage(figures.get("MemoryCurrent"), figures.get("MemoryMax"), cpu and cpu / 1e9)

    def missing_permissions(self, with_usage: bool) -> list[str]:
        self._properties("Id")
        # polkit lets only root ask about a particular unit. But systemd asks polkit before it
        # rejects this job mode, which is valid only for `stop`, so nothing is restarted.
        tried = self._systemctl("restart", "--job-mode=triggering", "--", self.unit)
        return [self._how_to_allow()] if _is_denied(tried) else []

    def _how_to_allow(self) -> str:
        user, (unit,) = getpass.getuser(), self.show([self.unit], "Id")
        rule = _POLKIT_RULE.format(user=json.dumps(user), unit=json.dumps(unit["Id"]))
        file = "/etc/polkit-1/rules.d/50-lazarus.rules"
        return f"the user {user} may not restart {self.unit}. Add this to {file}:\n{rule}"

    def _properties(self, names: str) -> Properties:
        (unit,) = self.show([self.unit], f"LoadState,{names}")
        if unit.get("LoadState") == "not-found":
            raise ManagerError(f"systemd has no unit {self.unit}")
        return unit

    def _runs(self) -> listings.Runs:
        # The listing does not tell one run from the next, but the end of the main process does.
        return {row[0]: True for row in self._list("--state=running") if row[2] == "active"}


def state_of(unit: Properties, now: datetime) -> State:
    name, active = unit["Id"], unit["ActiveState"]
    said = partial(State, restarts=int(unit.get("NRestarts") or 0))
    if unit["SubState"].startswith("auto-restart"):
        return said(Phase.CHANGING, f"systemd is about to start {name} again", exit=_exit(unit))
    if unit.get("Job", "") not in ("", "0") or active not in ("active", "inactive", "failed"):
        return said(Phase.CHANGING, f"systemd is at work on {name} ({active}, {unit['SubState']})")
    if unit.get("FreezerState", "running") != "running":
        return said(Phase.STOPPED, f"{name} was frozen in systemd")
    if active == "inactive" or unit["LoadState"] == "masked" or _failed_to_stop(unit):
        return said(Phase.STOPPED, f"{name} was stopped in systemd, or has finished")
    if active == "failed":
        gave_up = unit["Result"] == "start-limit-hit" or int(unit.get("NRestarts") or 0) > 0
        limit = gave_up and unit["Restart"] != "no"
        how = "has hit systemd's start limit" if limit else "has failed under systemd"
        return said(Phase.FAILED, f"{name} {how} ({unit['Result']})", exit=_exit(unit))
    started = _started(unit)
    uptime = max(now - started, timedelta()) if started else None
    return said(Phase.RUNNING, f"{name} runs under systemd", uptime, main_pid(unit))


def main_pid(unit: Properties) -> int | None:
    started = _started(unit)
    return local_pid(int(unit["MainPID"]), started.timestamp()) if started else None


def _started(unit: Properties) -> datetime | None:
    if not (written := unit["ExecMainStartTimestamp"]):
        return None
    return datetime.strptime(written, "%a %Y-%m-%d %H:%M:%S UTC").replace(tzinfo=UTC)


def _failed_to_stop(unit: Properties) -> bool:
    """A program that answers a stop with status 143, as Java does, leaves its unit failed too.

    After a stop, the unit ceased to be active before its process ended. After a crash, later.
    """
    ours = unit["Result"] in ("watchdog", "oom-kill") or unit["RuntimeMaxUSec"] != "infinity"
    started, left, ended = (
        int(unit[f"{moment}TimestampMonotonic"])
        for moment in ("ExecMainStart", "ActiveExit", "ExecMainExit")
    )
    return unit["ActiveState"] == "failed" and not ours and started < left < ended


def _exit(unit: Properties) -> Exit | None:
    if unit["Result"] == "oom-kill":
        return Exit(out_of_memory=True)
    if unit["ExecMainCode"] in _KILLED:
        return Exit.by_signal(int(unit["ExecMainStatus"]))
    # A unit can fail though its main process ended well, and has then not simply finished.
    failed = unit["ExecMainCode"] == _EXITED and unit["ExecMainStatus"] != "0"
    return Exit(int(unit["ExecMainStatus"])) if failed else None


def _is_denied(done: process.Finished) -> bool:
    return not done.ok and any(words in done.stderr for words in _DENIED)
