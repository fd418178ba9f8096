"""The processes of one Chromium profile. Another profile's are never among them."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil

from lazarus_tasks.healers import processes
from lazarus_tasks.healers.base import HealError

_LOCKS = ("SingletonLock", "SingletonSocket", "SingletonCookie")


def browsers_of(profile: Path, record: Path) -> list[psutil.Process]:
    """The browser that Lazarus started, and any that has the profile's history open.

    Open files do not lie: a command line may spell the folder in many ways, and a copied profile
    brings a lock that names another browser.
    """
    found, real = processes.launched(record), profile.resolve()
    for candidate in psutil.process_iter(["cmdline"]):
        line = " ".join(candidate.info["cmdline"] or ())
        if "--user-data-dir" not in line or "--type=" in line or candidate in found:
            continue
        try:
            files = [Path(file.path) for file in candidate.open_files()]
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            if f"--user-data-dir={profile} " in f"{line} " and processes.alive(candidate):
                problem = (
                    f"pid {candidate.pid} uses {profile}, but as a user Lazarus cannot act for"
                )
                raise HealError(problem, final=True) from None
            continue
        if any(file.name == "History" and file.parent.parent == real for file in files):
            found.append(candidate)
    return found


def listening(browsers: list[psutil.Process], port: int) -> bool:
    for browser in browsers:
        with suppress(psutil.Error):
            sockets = browser.net_connections("tcp")
            if any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets):
                return True
    return False


def taken(port: int) -> bool:
    with socket.socket() as claim:
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            claim.bind(("127.0.0.1", port))
        except OSError:
            return True
    return False


def unlock(profile: Path) -> None:
    """Chromium will not start on a lock from another hostname, as in a recreated container."""
    try:
        for name in _LOCKS:
            (profile / name).unlink(missing_ok=True)
    except OSError as error:
        raise HealError(f"{profile} cannot be unlocked: {error.strerror}", final=True) from None
