"""The processes of one Chromium profile. Another profile's are never among them."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil

from lazarus_tasks.healers import processes
from lazarus_tasks.healers.base import HealError

_LOCKS = ("SingletonLock", "SingletonSocket", "SingletonCookie")
# A search reads every process of the machine, and would hold up all other probes. An endpoint is
# new at each start of a browser, so one search serves for its life.
_recognised: dict[Path, tuple[str, psutil.Process | None]] = {}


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


def listener(browsers: list[psutil.Process], port: int) -> psutil.Process | None:
    for browser in browsers:
        with suppress(psutil.Error):
            sockets = [s for s in browser.net_connections("tcp") if s.status == psutil.CONN_LISTEN]
            # One that finds the port taken listens on ::1 instead, where Lazarus does not ask.
            if any(s.laddr.port == port and s.laddr.ip != "::1" for s in sockets):
                return browser
    return None


def answers_at(profile: Path, record: Path, port: int, endpoint: str) -> bool:
    """Whether the browser that has just given this endpoint is the profile's."""
    known, browser = _recognised.get(profile, ("", None))
    if not (known == endpoint and browser and processes.alive(browser)):
        browser = listener(browsers_of(profile, record), port)
        _recognised[profile] = endpoint, browser
    return browser is not None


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
