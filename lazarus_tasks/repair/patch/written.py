"""What a trial wrote. If it could reach the world, that may be the only trace of what it did."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

_CACHES = {".git", "__pycache__", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
Listing = dict[Path, tuple[int, int, int]]


def listing(folder: Path) -> Listing:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - _CACHES
        for path in (Path(parent, name) for name in names):
            if stat.S_ISREG((seen := path.lstat()).st_mode):
                found[path] = (seen.st_ino, seen.st_size, seen.st_ctime_ns)
    return found


def since(before: Listing, top: Path, layers: Mapping[Path, Path]) -> Iterator[tuple[Path, Path]]:
    """Each new or changed file, and the name to keep it under."""
    for path, state in listing(top).items():
        if before.get(path) != state:
            yield path, path.relative_to(top)
    for real, layer in layers.items():
        for path in listing(layer):
            yield path, Path("outside", *real.parts[1:], path.relative_to(layer))


def keep(files: list[tuple[Path, Path]], folder: Path) -> None:
    for path, name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, folder / name)
