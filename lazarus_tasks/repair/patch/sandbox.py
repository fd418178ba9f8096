"""Bubblewrap around a trial, so that it can change no file outside its copy."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lazarus_tasks import conda, process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.patch import mounts
from lazarus_tasks.settings.schema import Settings

PACKAGE = "bubblewrap>=0.11"
# What root needs to use other users' files. With more, it could undo the mounts.
_ROOT_KEEPS = ("CAP_DAC_OVERRIDE", "CAP_CHOWN", "CAP_FOWNER")
# Afterwards, the namespace's own counters show whether anything tried to leave it.
_COUNTING = (
    '"$@"; code=$?; for f in /proc/net/snmp /proc/net/snmp6; do [ -r $f ] && '
    'while read -r line; do echo "$line"; done <$f; done >>"$0"; exit $code'
)
# The last is how an overlay refuses to write below a folder of another user's.
_REFUSED_WRITES = ("read-only file system", "readonly database", "too large for defined data type")
_REFUSED_CALLS = {"OutNoRoutes", "Ip6OutNoRoutes", "AttemptFails", "NoPorts"}


class NoSandbox(LazarusError):
    pass


@dataclass(frozen=True)
class Sandbox:
    program: str
    # A write to these seems to succeed, and lands in a layer of the trial's own.
    # Everything else is read-only.
    overlaid: tuple[Path, ...] = ()

    @classmethod
    def find(cls, settings: Settings) -> Self:
        """Raises NoSandbox, which says why."""
        if not settings.repair.sandbox:
            raise NoSandbox("repair.sandbox is off")
        if sys.platform != "linux":
            raise NoSandbox("bubblewrap needs Linux")
        try:
            program = installed() or str(conda.fetch(PACKAGE, "bwrap") / "bin" / "bwrap")
        except (LazarusError, OSError) as error:
            raise NoSandbox(f"install bubblewrap: {error}") from None
        # Overlays need bubblewrap 0.11, Linux 5.13, and a TMPDIR that is no overlay itself.
        layered = cls(program, tuple(mounts.writable_folders()))
        for sandbox in (layered, replace(layered, overlaid=())):
            with sandbox.opened(network=False) as box:
                done = process.run([*box.prefix, "/bin/sh", "-c", ":"], timeout=60)
            if done.ok:
                return sandbox
        raise NoSandbox(f"bwrap {done.summary()}")

    @contextmanager
    def opened(self, *writable: Path, network: bool) -> Iterator["Box"]:
        with tempfile.TemporaryDirectory(prefix="lazarus-", ignore_cleanup_errors=True) as name:
            top = Path(name).resolve()
            (own := top / "tmp").mkdir()
            words = [self.program, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
            layers = {}
            for number, folder in enumerate(filter(Path.is_dir, self.overlaid)):
                upper, work = top / f"upper{number}", top / f"work{number}"
                upper.mkdir()
                work.mkdir()
                layers[folder] = upper
                words += [
                    "--overlay-src",
                    str(folder),
                    "--overlay",
                    *map(str, (upper, work, folder)),
                ]
            for folder in (*writable, own):
                words += ["--bind", str(folder), str(folder)]
            if not any(map(top.is_relative_to, layers)):
                words += ["--setenv", "TMPDIR", str(own)]
            words += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--die-with-parent"]
            words += ["--cap-drop", "ALL"]
            for capability in _ROOT_KEEPS if os.geteuid() == 0 else ():
                words += ["--cap-add", capability]
            counters = top / "tmp" / ".network"
            if network:
                words.append("--")
            else:
                # A read-only mount still lets a program talk through a socket. An overlay does not.
                for path in mounts.sockets_and_pipes():
                    if not any(map(path.is_relative_to, layers)):
                        words += ["--ro-bind", os.devnull, str(path)]
                words += ["--unshare-net", "--", "/bin/sh", "-c", _COUNTING, str(counters)]
            yield Box(tuple(words), layers, counters)


@dataclass(frozen=True)
class Box:
    """One trial's sandbox. Its commands see each other's writes."""

    # Goes before a command.
    prefix: tuple[str, ...]
    # By real folder, where the writes to it went.
    layers: dict[Path, Path]
    counters: Path

    def obstacle(self, done: process.Finished) -> str:
        """What the sandbox denied to a run, if anything."""
        if done.stderr.startswith("bwrap: "):
            return f"the sandbox did not start ({done.stderr.splitlines()[0]})"
        said = (done.stdout[-8000:] + done.stderr[-8000:]).lower()
        if any(words in said for words in _REFUSED_WRITES):
            return "it writes to a place that is read-only in the sandbox"
        return "it uses the network, which this trial did not have" * self._tried_the_network()

    def _tried_the_network(self) -> bool:
        """IPv4 has a row of names above each row of numbers, and IPv6 a name and a number a row."""
        text = self.counters.read_text() if self.counters.exists() else ""
        rows = [line.split() for line in text.splitlines()]
        tables = [row for row in rows if len(row) > 2]
        counts = [(row[0], row[1]) for row in rows if len(row) == 2]
        for names, numbers in zip(tables[::2], tables[1::2], strict=False):
            counts += zip(names, numbers, strict=False)
        return any(name in _REFUSED_CALLS and count != "0" for name, count in counts)


def installed() -> str | None:
    if on_path := shutil.which("bwrap"):
        return on_path
    fetched = conda.cache_dir() / "bwrap"
    return str(fetched / "bin" / "bwrap") if os.access(fetched / ".complete", os.F_OK) else None
