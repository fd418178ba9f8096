"""Fetch a program once from conda-forge into the user's cache."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from lazarus_tasks.model.base import LazarusError


def cache_dir() -> Path:
    if chosen := os.environ.get("LAZARUS_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lazarus"


def fetch(package: str, name: str) -> Path:
    """The prefix in which the conda-forge package is installed."""
    prefix = cache_dir() / name
    done = prefix / ".complete"
    if done.exists():
        return prefix
    prefix.mkdir(parents=True, exist_ok=True)
    with (cache_dir() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"Fetching {package} from conda-forge into {prefix} (once)", file=sys.stderr)
            # In a process of its own: rattler leaves threads behind, and `up` forks later.
            command = [sys.executable, "-m", __name__, package, str(prefix)]
            fetched = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
            if fetched.returncode:
                raise LazarusError(f"Could not fetch {package}: {fetched.stdout.strip()}")
            done.touch()
    return prefix


async def _install(package: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    channel = os.environ.get("LAZARUS_CONDA_CHANNEL", "conda-forge")
    gateway = Gateway(cache_dir=cache_dir() / "repodata")
    records = await solve([channel], [package], gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache_dir() / "packages", show_progress=True)


if __name__ == "__main__":
    import asyncio

    status = 0
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        print(" ".join(str(error).split())[:300], flush=True)
        status = 1
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)
