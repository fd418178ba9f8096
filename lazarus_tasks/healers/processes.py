"""Find and stop a target's own processes, and no others."""

import json
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from lazarus_tasks import process
from lazarus_tasks.healers import logs
from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.figures import with_descendants
from lazarus_tasks.settings.home import write_private

_MARK = "LAZARUS_ATTEMPT"
_DEATH_AFTER_KILL = 10
# Start times are counted from a boot time that is known only to the second.
CLOCK_SLACK = 1.5
_LAST_WORDS = 4096
_STATUS_WITHIN = 1.0


def launch(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, record: Path
) -> int:
    """Start a program that outlives the worker, and note in `record` which process it is."""
    log_start = log.stat().st_size if log.exists() else 0
    try:
        child = process.spawn(argv, log=log, cwd=cwd, env=env)
    except OSError as error:
        reason = f"{error.filename or argv[0]}: {error.strerror}"
        raise HealError(f"`{shlex.join(argv)}` could not start: {reason}") from None
    pid = child.pid
    facts = {
        "pid": pid,
        "since": process.started_at(pid),
        "boot": process.boot_id(),
        "mark": env[_MARK],
        "log": str(log),
        # A long log has just been rotated.
        "logStart": log_start * (log.stat().st_size >= log_start),
    }
    write_private(record, json.dumps(facts).encode())
    threading.Thread(target=_note_exit, args=[child, record, env[_MARK]], daemon=True).start()
    return pid


def _note_exit(child: subprocess.Popen[bytes], record: Path, mark: str) -> None:
    """Only its parent can learn how a process ended, and another worker may need to know."""
    status = json.dumps({"mark": mark, "pid": child.pid, "code": child.wait()})
    with suppress(OSError):
        if _read(record).get("pid") == child.pid:
            write_private(record.with_suffix(".exit"), status.encode())


def _read(record: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(record.read_bytes()))
    except (OSError, ValueError):
        return {}


def launched(record: Path) -> list[psutil.Process]:
    """What is left of the program that `launch` started, including workers that outlived it."""
    if not (facts := _read(record)):
        return []
    found = []
    for pid in psutil.pids() if facts["boot"] == process.boot_id() else ():
        with suppress(psutil.Error, OSError):
            if os.getsid(pid) != facts["pid"]:
                continue
            member = psutil.Process(pid)
            is_leader = pid == facts["pid"] and process.is_running(pid, facts["since"])
            if is_leader or member.environ().get(_MARK) == facts["mark"]:
                found.append(member)
    return [member for member in found if alive(member)]


def ending(record: Path, mark: str) -> process.Finished | None:
    """How the program ended, once `launched` is empty. None unless this attempt launched it."""
    facts = _read(record)
    if facts.get("mark") != mark or "log" not in facts:
        return None
    deadline = time.monotonic() + _STATUS_WITHIN
    while True:
        status = _read(record.with_suffix(".exit"))
        known = (status.get("mark"), status.get("pid")) == (mark, facts["pid"])
        if known or time.monotonic() > deadline:
            break
        time.sleep(0.01)
    output = logs.tail(Path(facts["log"]), _LAST_WORDS, facts["logStart"])
    if not known:
        # The worker that launched it has gone. What left a daemon behind was a launcher.
        return process.Finished(0 if any_marked(mark) else None, output, problem="exited")
    code = status["code"]
    killed = f"was killed by signal {-code}" if code < 0 else ""
    return process.Finished(code, output, problem=killed)


def any_marked(mark: str) -> bool:
    """Whether something that the attempt started runs on, even in a session of its own."""
    everyone = psutil.process_iter(["environ"])
    return any((member.info["environ"] or {}).get(_MARK) == mark for member in everyone)


def named_in(pid_file: Path) -> psutil.Process | None:
    """None if the file is stale: its process is dead, or its pid now belongs to a younger one."""
    try:
        written = pid_file.stat()
        named = psutil.Process(int(pid_file.read_text(encoding="utf-8-sig").split()[0]))
        if named.create_time() > written.st_mtime + CLOCK_SLACK or not alive(named):
            return None
        users = named.uids()
    except (FileNotFoundError, ValueError, IndexError, OverflowError, psutil.NoSuchProcess):
        return None
    except (OSError, psutil.Error) as error:
        raise HealError(f"{pid_file} cannot be used: {error}", final=True) from None
    # Else a service could have Lazarus kill what it may not kill itself.
    if written.st_uid not in (0, *users):
        raise HealError(f"{pid_file} names pid {named.pid}, which is another user's", final=True)
    return named


def alive(member: psutil.Process) -> bool:
    try:
        # A zombie whose other threads are still ending has not yet let go of its ports.
        ended = member.status() == psutil.STATUS_ZOMBIE and member.num_threads() <= 1
        return member.is_running() and not ended
    except psutil.NoSuchProcess:
        return False


def frozen(member: psutil.Process) -> bool:
    try:
        return member.status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:
        return False


def stoppable(roots: Iterable[psutil.Process]) -> list[psutil.Process]:
    """These and their descendants. Raises HealError unless Lazarus may end every one."""
    family = with_descendants(roots)
    ours = {1, os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    if vital := ours & {member.pid for member in family}:
        raise HealError(f"Lazarus itself runs under pid {min(vital)}, so it stays", final=True)
    _send(family, 0)
    return family


def stop(roots: Iterable[psutil.Process], within: float) -> None:
    """End these and their descendants: TERM, then KILL for whatever is left after `within`."""
    family = stoppable(roots)
    if within and not any(map(frozen, family)):
        _send(family, signal.SIGTERM)
        _send(family, signal.SIGCONT)
        family = with_descendants(_survivors(family, within))
    _send(family, signal.SIGKILL)
    if left := _survivors(family, _DEATH_AFTER_KILL):
        raise HealError(f"pid {left[0].pid} outlived SIGKILL; it may be stuck on a disk or mount")


def _send(family: list[psutil.Process], how: int) -> None:
    for member in family:
        try:
            # psutil checks that the pid has not been reused.
            member.send_signal(how)
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            problem = f"Lazarus's user may not stop pid {member.pid}; run the worker as its user"
            raise HealError(problem, final=True) from None


def _survivors(family: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    deadline = time.monotonic() + seconds
    while (family := [m for m in family if alive(m)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return family
