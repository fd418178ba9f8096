"""What of this machine's file system the sandbox must cover."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

_SYSTEM = {"boot", "dev", "etc", "lost+found", "nix", "proc", "run", "snap", "sys", "usr"}
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_DEEPEST, _MOST = 4, 100


def file_systems() -> dict[Path, str]:
    return {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}


def writable_folders() -> list[Path]:
    """The topmost local folders that we may write to. An overlay cannot span another mount."""
    mounted = file_systems()

    def search() -> Iterator[Path]:
        level = [path for path in _folders_in(Path("/")) if path.name not in _SYSTEM]
        level += [path for path in _folders_in(Path("/run")) if path.name == "lock"]
        for _ in range(_DEEPEST):
            below = []
            for folder in level:
                if mounted.get(folder, "tmpfs") not in _LOCAL:
                    continue
                spans = any(folder in point.parents for point in mounted)
                if not spans and os.access(folder, os.W_OK):
                    yield folder
                else:
                    below += _folders_in(folder)
            level = below

    return list(islice(search(), _MOST))


def sockets_and_pipes() -> set[Path]:
    """Those that are listened on, and those in /run, where a container is lent its host's."""
    paths = [Path(folder, name) for folder, _, names in os.walk("/run") for name in names]
    with suppress(OSError):
        rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        paths += [Path(row[row.index(" /") + 1 :]) for row in rows if " /" in row]
    found = set()
    for path in paths:
        with suppress(OSError):
            real = path.resolve()
            if (real.is_socket() or real.is_fifo()) and not real.is_relative_to("/dev"):
                found.add(real)
    return found


def _folders_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(each) for each in entries if each.is_dir(follow_symlinks=False))
    except OSError:
        return []
