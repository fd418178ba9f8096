"""Find what an earlier run of a target left listening on its port."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from lazarus_tasks import process
from lazarus_tasks.healers.managers.memory import note, recall

_RUNS_KEPT = 5
_INTERPRETER = re.compile(r"(python|node|ruby|perl|php|dotnet|bash|dash|sh)[\d.]*")
Proof = Callable[[psutil.Process], bool]


def remember(record: Path, pid: int) -> None:
    """Note a main process, so that its workers can be recognised when it has gone."""
    with suppress(psutil.Error):
        since, known = process.started_at(pid), runs(record)
        program = program_of(psutil.Process(pid))
        run = {"pid": pid, "since": since, "boot": process.boot_id(), "program": program}
        if since is not None and run not in known:
            note(record.with_suffix(".runs"), [*known, run][-_RUNS_KEPT:])


def program_of(member: psutil.Process) -> str:
    """`gunicorn` for `python -m gunicorn`, for `/venv/bin/gunicorn` and for `gunicorn: master`."""
    name = member.name()
    if _INTERPRETER.fullmatch(name):
        arguments = (word for word in member.cmdline()[1:] if not word.startswith("-"))
        name = Path(next(arguments, name)).name
    return re.split(r"[\s:]", name)[0][:15]


def runs(record: Path) -> list[dict[str, Any]]:
    return recall(record.with_suffix(".runs")) or []


def of_an_earlier_run(record: Path) -> Proof:
    """It is a main process that was noted, or is in the process group that one of those led."""
    boot, leaders = process.boot_id(), {}
    for run in runs(record):
        reused = process.started_at(run["pid"]) and not process.is_running(run["pid"], run["since"])
        if run["boot"] == boot and not reused:
            leaders[run["pid"]] = run["since"]

    def proves(member: psutil.Process) -> bool:
        since = leaders.get(member.pid, leaders.get(os.getpgid(member.pid)))
        return since is not None and (process.started_at(member.pid) or 0) >= since

    return proves


def started_by_lazarus(target: str, instance: str) -> Proof:
    marks = {"LAZARUS_TARGET": target, "LAZARUS_INSTANCE": instance}
    return lambda member: marks.items() <= member.environ().items()


def left_by_supervisord(program: str) -> Proof:
    """It bears the names that supervisord gives that program, and no supervisord is above it."""
    group, _, name = program.rpartition(":")
    marks = {"SUPERVISOR_GROUP_NAME": group or name, "SUPERVISOR_PROCESS_NAME": name}

    def proves(member: psutil.Process) -> bool:
        above = (" ".join(parent.cmdline()) for parent in member.parents())
        marked = marks.items() <= member.environ().items()
        return marked and not any("supervisord" in command for command in above)

    return proves


def find(
    proofs: list[Proof], running: list[psutil.Process], ports: Collection[int] | None
) -> list[psutil.Process]:
    """Those that listen on one of the ports, or with None on any port."""

    def listens(member: psutil.Process) -> bool:
        held = {c.laddr[1] for c in member.net_connections("tcp") if c.status == "LISTEN"}
        return bool(held if ports is None else held & {*ports})

    # If the present run has the port, nothing is in its way.
    if any(is_proved(member, [listens]) for member in running):
        return []
    ours = (member for member in psutil.process_iter() if is_proved(member, proofs))
    return [member for member in ours if member not in running and is_proved(member, [listens])]


def is_proved(member: psutil.Process, proofs: Collection[Proof]) -> bool:
    for proof in proofs:
        with suppress(psutil.Error, OSError):
            if proof(member):
                return True
    return False


def holder_of(ports: Collection[int]) -> str | None:
    """For a person to read."""
    with suppress(psutil.Error):
        for each in psutil.net_connections("tcp"):
            if each.status == "LISTEN" and each.laddr and each.laddr[1] in ports:
                if not each.pid:
                    return f"port {each.laddr[1]} is held by another user's process"
                holder = psutil.Process(each.pid)
                who = f"pid {holder.pid} ({holder.name()}, user {holder.username()})"
                return f"port {each.laddr[1]} is held by {who}"
    return None
