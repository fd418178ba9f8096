"""Find Redis and MongoDB on PATH, or fetch them once from conda-forge into the user's cache."""

import shutil
from pathlib import Path

from lazarus_tasks.conda import cache_dir, fetch
from lazarus_tasks.model.base import LazarusError

__all__ = ["PACKAGES", "cache_dir", "fetch", "find_server"]

PACKAGES = {"redis-server": "redis-server>=7", "mongod": "mongodb=8.0"}


def find_server(program: str) -> Path:
    if on_path := shutil.which(program):
        return Path(on_path)
    try:
        return fetch(PACKAGES[program], program) / "bin" / program
    except OSError as error:
        raise LazarusError(
            f"Cannot keep {program} in {cache_dir()} ({error.strerror}). Set LAZARUS_CACHE_DIR "
            f"to a folder that you can write to, or install {program} so that it is on PATH."
        ) from None
    except LazarusError as error:
        raise LazarusError(
            f"{error}\nInstall Redis 7+ and MongoDB 6+ so that redis-server and mongod are on "
            "PATH, or set LAZARUS_REDIS_URL and LAZARUS_MONGO_URL to servers that you run."
        ) from None
