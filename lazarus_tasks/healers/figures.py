"""What a tree of processes uses."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

import psutil

from lazarus_tasks.model.base import spell

if TYPE_CHECKING:
    from lazarus_tasks.healers.managers.base import Usage

T = TypeVar("T")
_MOST_LISTED = 50


def with_descendants(roots: Iterable[psutil.Process]) -> list[psutil.Process]:
    family = dict.fromkeys(roots)
    for root in list(family):
        with suppress(psutil.NoSuchProcess):
            family |= dict.fromkeys(root.children(recursive=True))
    return list(family)


def age(member: psutil.Process) -> float:
    """In seconds. On Linux, `create_time` alone can be a second off."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME) - (member.create_time() - psutil.boot_time())
    return time.time() - member.create_time()


def memory(tree: list[psutil.Process]) -> int:
    """Pages that workers share are counted once, where the system tells which they are."""

    def share(member: psutil.Process) -> int:
        if len(tree) > 1:
            with suppress(psutil.AccessDenied, AttributeError):
                return member.memory_full_info().pss
        return member.memory_info().rss

    return sum(_each(tree, share))


def cpu_seconds(tree: list[psutil.Process]) -> float:
    """With the time of children that have ended, so that the total does not fall."""
    return sum(_each(tree, lambda member: sum(member.cpu_times()[:4])))


def open_files(tree: list[psutil.Process]) -> list[tuple[int, int]]:
    """For each process, how many it has and how many it may have (0 if that is not known)."""

    def count(member: psutil.Process) -> tuple[int, int]:
        knows = hasattr(member, "rlimit")
        return member.num_fds(), max(member.rlimit(psutil.RLIMIT_NOFILE)[0], 0) if knows else 0

    return list(_each(tree, count))


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.1f} MB".replace(".0 ", " ")


def of_usage(usage: "Usage | None") -> str:
    known = vars(usage).items() if usage else ()
    return ", ".join(f"{name} {figure:,}" for name, figure in known if figure is not None)


def table(tree: list[psutil.Process]) -> str:
    return "\n".join(_each(tree[:_MOST_LISTED], _line))


def _line(member: psutil.Process) -> str:
    facts = [
        member.status(),
        f"up {spell(timedelta(seconds=age(member)))}",
        f"memory {megabytes(member.memory_info().rss)}",
        f"CPU {sum(member.cpu_times()[:2]):.1f}s",
        f"threads {member.num_threads()}",
    ]
    with suppress(psutil.AccessDenied):
        facts += [f"open files {count} of {most or '?'}" for count, most in open_files([member])]
        states = Counter(each.status for each in member.net_connections("tcp"))
        facts += [f"{state} {count}" for state, count in states.most_common()]
    return f"pid {member.pid} {member.name()}: {', '.join(facts)}"


def _each(tree: list[psutil.Process], read: Callable[[psutil.Process], T]) -> Iterator[T]:
    for member in tree:
        with suppress(psutil.NoSuchProcess):
            yield read(member)
