"""Empty a cache folder, never through a symlink. The folder itself stays."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.healers.base import HealError

# O_PATH needs no permission to list the folders on the way.
_PASSING = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_MOVE_TIMEOUT = 600


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """Walk down by descriptor, so that a link swapped in meanwhile leads nowhere."""
    handle = os.open(folder.anchor, _PASSING)
    try:
        for part, flags in [*((p, _PASSING) for p in folder.parts[1:]), (".", os.O_RDONLY)]:
            if stat.S_ISLNK(os.lstat(part, dir_fd=handle).st_mode):
                raise HealError(
                    f"{folder} is reached through the symlink {part}; "
                    f"if {folder.resolve()} is the cache, declare that",
                    final=True,
                )
            above, handle = handle, os.open(part, flags, dir_fd=handle)
            os.close(above)
        yield handle
    except OSError as error:
        raise HealError(f"the cache folder {folder} cannot be used: {error}") from None
    finally:
        os.close(handle)


def names(folder: Path) -> list[str]:
    if not os.path.lexists(folder):
        return []
    with _opened(folder) as handle:
        return sorted(os.listdir(handle))  # noqa: PTH208


def set_aside(folder: Path, aside: Path) -> int:
    if entries := names(folder):
        aside.mkdir(parents=True, exist_ok=True, mode=0o700)
        _move(entries, folder, aside.resolve())
    return len(entries)


def put_back(folder: Path, aside: Path) -> int:
    """What the service has written since is newer, and stays."""
    kept = names(aside.resolve())
    if entries := kept and sorted({*kept} - {*names(folder)}):
        _move(entries, aside.resolve(), folder)
    return len(entries)


def delete(folder: Path) -> int:
    if entries := names(folder):
        with _opened(folder) as handle:
            for name in entries:
                with suppress(FileNotFoundError):
                    if stat.S_ISDIR(os.lstat(name, dir_fd=handle).st_mode):
                        shutil.rmtree(name, dir_fd=handle)
                    else:
                        os.unlink(name, dir_fd=handle)
    return len(entries)


def problem_with(folder: Path) -> str | None:
    try:
        with _opened(folder):
            return None if os.access(folder, os.W_OK) else f"{folder} is not writable"
    except HealError as error:
        return str(error)


def _move(entries: list[str], source: Path, destination: Path) -> None:
    on_another_disk = []
    with _opened(source) as here, _opened(destination) as there:
        for name in entries:
            try:
                os.rename(name, name, src_dir_fd=here, dst_dir_fd=there)
            except FileNotFoundError:
                continue
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                on_another_disk.append(name)
    # Unlike shutil.move, mv keeps owners.
    waiting = iter(on_another_disk)
    while some := list(islice(waiting, 500)):
        done = process.run(["mv", "--", *some, str(destination)], cwd=source, timeout=_MOVE_TIMEOUT)
        if not done.ok:
            raise HealError(f"moving {source} to {destination} {done.summary()}")
