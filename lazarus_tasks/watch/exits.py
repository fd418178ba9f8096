"""Sleep, but no longer than a process lives. Only Linux tells of the end of a stranger."""

import asyncio
import os
from contextlib import suppress

# Each takes a file descriptor, of which there may be only 1,024.
_MOST = 256
_watched: set[int] = set()


async def sleep_unless_it_ends(pid: int | None, seconds: float) -> bool:
    """True if it has ended."""
    handle = None
    if pid and len(_watched) < _MOST and hasattr(os, "pidfd_open"):
        try:
            handle = os.pidfd_open(pid)
        except ProcessLookupError:
            return True
        except OSError:
            pass
    if handle is None:
        await asyncio.sleep(seconds)
        return False
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    _watched.add(handle)
    loop.add_reader(handle, ended.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), seconds)
        return ended.is_set()
    finally:
        loop.remove_reader(handle)
        _watched.remove(handle)
        os.close(handle)
