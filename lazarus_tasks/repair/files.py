"""Replace a file without losing it."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from lazarus_tasks.model.base import LazarusError, ulid


class Access(NamedTuple):
    mode: int
    uid: int
    gid: int

    @classmethod
    def of(cls, path: Path) -> Self:
        found = path.stat()
        return cls(stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid)


def replace_keeping(
    path: Path, data: bytes, keep_in: Path, *, if_new: Access | None = None
) -> Path | None:
    """Write `data` in one step, and return the copy of the old file if there was one.

    Owner and mode survive, and a symlink is written through. Raises LazarusError.
    """
    real = Path(os.path.realpath(path))
    try:
        if not real.exists():
            real.parent.mkdir(parents=True, exist_ok=True)
            _swap_in(real, data, if_new)
            return None
        if not real.is_file():
            raise LazarusError(f"{path} is not a regular file, so it was left alone.")
        keep_in.mkdir(parents=True, exist_ok=True, mode=0o700)
        kept = keep_in / f"{ulid()}-{path.name[-200:]}"
        with real.open("rb") as old, open(kept, "xb", opener=_private) as copy:
            shutil.copyfileobj(old, copy)
            copy.flush()
            os.fsync(copy.fileno())
        _swap_in(real, data, Access.of(real))
    except OSError as error:
        raise LazarusError(
            f"{path} could not be replaced ({error.strerror}: {error.filename or path}). "
            "Check the free space, and that Lazarus's user may write there and own the file."
        ) from None
    return kept


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def _swap_in(path: Path, data: bytes, access: Access | None) -> None:
    draft = path.with_name(f".lazarus-{ulid()}")
    try:
        with open(draft, "xb", opener=_private if access else None) as file:
            file.write(data)
            file.flush()
            if access:
                os.fchown(file.fileno(), access.uid, access.gid)
                os.fchmod(file.fileno(), access.mode)
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # A file that is mounted into a container by itself can only be written in place.
        path.write_bytes(data)
    finally:
        with suppress(OSError):
            draft.unlink()
