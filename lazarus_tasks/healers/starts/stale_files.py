"""Pid, lock and socket files that a dead process has left behind."""

import os
import socket
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from lazarus_tasks.healers import processes
from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.starts.orphans import Proof, is_proved, program_of


def user_of(file: Path, programs: Collection[str], proofs: Collection[Proof] = ()) -> str | None:
    """Why it is not stale, or None if it is. A process is known by `programs` or by `proofs`."""
    try:
        found = file.lstat()
        if stat.S_ISSOCK(found.st_mode):
            return _listener(file)
        if stat.S_ISREG(found.st_mode):
            return _named(file, found, programs, proofs) or _opener(file, found)
    except psutil.AccessDenied as error:
        return f"it names pid {error.pid}, which Lazarus may not inspect"
    except FileNotFoundError:
        return None
    except OSError as error:
        return f"it cannot be examined: {error.strerror}"
    return "it is neither a plain file nor a socket"


def set_aside(file: Path) -> str:
    """Within its folder, which needs no free space."""
    aside = file.with_name(f"{file.name}.stale")
    try:
        file.replace(aside)
    except OSError as error:
        raise HealError(f"{file} cannot be set aside: {error.strerror}", final=True) from None
    return f"set aside the stale {file} as {aside.name}"


def _listener(file: Path) -> str | None:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(1)
        try:
            client.connect(str(file))
        except ConnectionRefusedError:
            return None
    return "a process listens on it"


def _named(
    file: Path, found: os.stat_result, programs: Collection[str], proofs: Collection[Proof]
) -> str | None:
    with file.open("rb") as opened:
        words = opened.read(64).split()
    with suppress(ValueError, IndexError, OverflowError, psutil.NoSuchProcess):
        named = psutil.Process(int(words[0]))
        reused = named.create_time() > found.st_mtime + processes.CLOCK_SLACK
        name = program_of(named)
        alike = name in programs or is_proved(named, proofs)
        if processes.alive(named) and not reused and (alike or (not programs and named.pid != 1)):
            return f"it names pid {named.pid} ({name}), which runs"
    return None


def _opener(file: Path, found: os.stat_result) -> str | None:
    # Locks are listed for every user's processes, and open files only for those we may inspect.
    with suppress(OSError):
        inode = f" {os.major(found.st_dev):02x}:{os.minor(found.st_dev):02x}:{found.st_ino} "
        if inode in Path("/proc/locks").read_text():
            return "a process holds a lock on it"
    path = str(file.resolve())
    for member in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(each.path == path for each in member.open_files()):
                return f"pid {member.pid} ({member.name()}) has it open"
    return None
