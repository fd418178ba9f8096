"""A service's cache: its declared folders and Redis keys, taken together."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from lazarus_tasks.healers.base import Declined, HealError, Reading
from lazarus_tasks.healers.service import folders
from lazarus_tasks.healers.service.keys import Keys
from lazarus_tasks.settings.base import Section, folder_of, listed, mistake

_KEPT_CLEARINGS = 3
_FEW_INODES = 100
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{1,3})?) ?(%|[KMGT]i?B?|B)", re.IGNORECASE)


def _cache_folder(given: Path, info: ValidationInfo) -> Path:
    # Links on the way to the configuration are the operator's own; any other is refused when used.
    beside = folder_of(info)
    path = Path(os.path.normpath(beside / given.expanduser()))
    if path.is_relative_to(beside):
        path = beside.resolve() / path.relative_to(beside)
    if any(vital.is_relative_to(path) for vital in (beside.resolve(), Path.home())):
        raise ValueError(f"{path} holds the configuration or a home; name the cache's own folder")
    return path


def _bytes_in(amount: str, total: int = 0) -> int:
    if not (found := _AMOUNT.fullmatch(amount)):
        raise ValueError(f"{amount!r} is no amount of space; write it like 500MB, 2GB or 5%")
    unit = found[2][0].upper()
    return int(float(found[1]) * (total / 100 if unit == "%" else 1024 ** "BKMGT".index(unit)))


def _amount(amount: str) -> str:
    _bytes_in(amount)
    return amount


class Cache(Section):
    folders: Annotated[
        list[Annotated[Path, AfterValidator(_cache_folder)]], BeforeValidator(listed)
    ] = Field(default_factory=list)
    """Folders to empty. The folders themselves stay."""
    redis: Keys | None = None
    """Keys to clear in the service's own Redis."""
    delete_when_disk_full: bool = False
    """Allows the cache to be deleted for good when the disk is full. Otherwise a person is told."""
    min_free: Annotated[str, AfterValidator(_amount)] = "5%"
    """A folder's disk counts as full with less than this free, such as `5%` or `2GB`, or with under
    100 inodes. `limits.disk` takes its place."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"folders": value}

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.folders and not self.redis:
            raise mistake("needs folders, redis or both")
        return self

    def describe(self) -> str:
        parts = [f"the contents of {folder}" for folder in self.folders]
        parts += [self.redis.describe()] if self.redis else []
        deleting = "; if the disk is full, delete the files" if self.delete_when_disk_full else ""
        return f"set aside {' and '.join(parts)}{deleting}"

    def is_empty(self) -> bool:
        return not any(map(folders.names, self.folders)) and not (self.redis and self.redis.names())

    def digest(self) -> str:
        names = [*map(folders.names, self.folders), self.redis.names() if self.redis else []]
        return hashlib.sha256(ascii(names).encode()).hexdigest()

    def space(self) -> Reading:
        """Whether the disks under the folders are full. A probe cannot say: reads still work."""
        said = []
        for folder in filter(Path.is_dir, self.folders):
            disk = os.statvfs(folder)
            free, total = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
            said.append(f"the disk of {folder} has {free // 2**20:,} MB free")
            if free < _bytes_in(self.min_free, total):
                return Reading.present(f"{said[-1]}, less than {self.min_free}")
            if disk.f_files and disk.f_favail < _FEW_INODES:
                return Reading.present(f"{said[-1]}, but only {disk.f_favail} inodes")
        if not said:
            return Reading.cannot_tell("the target has no cache folder whose disk can be measured")
        return Reading.gone("; ".join(said))

    def set_aside(self, state_dir: Path, attempt: str) -> str:
        self._spare(state_dir)
        clearings = state_dir / "cache"
        for old in sorted(clearings.glob("*"), reverse=True)[_KEPT_CLEARINGS - 1 :]:
            shutil.rmtree(old, ignore_errors=True)
        aside = clearings / attempt
        entries = sum(folders.set_aside(f, aside / _label(f)) for f in self.folders)
        keys = self.redis.set_aside(aside / "keys") if self.redis else 0
        return f"set aside {self._count(entries, keys)} in {aside}"

    def put_back(self, state_dir: Path, attempt: str) -> str:
        clearings = state_dir / "cache"
        aside = clearings / attempt
        if not aside.exists() and any(later.name > attempt for later in clearings.glob("*")):
            raise HealError(f"only the last {_KEPT_CLEARINGS} clearings are kept", final=True)
        entries = sum(folders.put_back(f, aside / _label(f)) for f in self.folders)
        keys = self.redis.put_back(aside / "keys") if self.redis else 0
        return f"put back {self._count(entries, keys)}"

    def delete(self, state_dir: Path) -> str:
        if not self.delete_when_disk_full:
            raise Declined(
                "setting files aside frees no space, and deleting is not allowed; "
                "free some by hand, or set cache.deleteWhenDiskFull"
            )
        self._spare(state_dir)
        earlier = folders.delete(state_dir.resolve() / "cache")
        entries = sum(map(folders.delete, self.folders))
        if not entries and not earlier:
            raise Declined("the cache is already empty, so it is not what fills the disk")
        return f"deleted {entries} files and folders from {', '.join(map(str, self.folders))}"

    def problems(self) -> list[str]:
        found = [folders.problem_with(folder) for folder in self.folders]
        return [problem for problem in (*found, self.redis and self.redis.problem()) if problem]

    def _spare(self, state_dir: Path) -> None:
        for folder in self.folders:
            if state_dir.resolve().is_relative_to(folder):
                raise Declined(f"{folder} holds Lazarus's own data, so it stays")

    def _count(self, entries: int, keys: int) -> str:
        parts = [f"{entries} files and folders"] if self.folders else []
        return " and ".join(parts + ([f"{keys} keys"] if self.redis else []))


def _label(folder: Path) -> str:
    return f"{folder.name[:100]}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
