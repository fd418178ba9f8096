"""The daily cap on what the coding agent may cost."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import IO

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import journal
from lazarus_tasks.settings.schema import Settings


def spent(settings: Settings, day: date) -> float:
    try:
        return _total((journal.location(settings) / "spending" / str(day)).read_text())
    except FileNotFoundError:
        return 0.0


def left(settings: Settings, day: date) -> float:
    """Raises LazarusError when nothing is."""
    cap, used = settings.healing.max_cost_per_day, spent(settings, day)
    if cap - used < 0.005:
        raise LazarusError(
            f"today's spending cap is reached (${used:.2f} of ${cap:.2f}); "
            "wait for the next day in UTC, or raise healing.maxCostPerDay"
        )
    return cap - used


def reserve(settings: Settings, day: date) -> float:
    """Book the most that one try may cost before it starts, so a crash cannot hide it."""
    with _ledger(settings, day) as ledger:
        amount = min(settings.healing.max_cost_per_attempt, left(settings, day))
        ledger.write(f"{amount}\n")
    return amount


def settle(settings: Settings, day: date, reserved: float, cost: float) -> None:
    with _ledger(settings, day) as ledger:
        ledger.write(f"{cost - reserved}\n")


@contextmanager
def _ledger(settings: Settings, day: date) -> Iterator[IO[str]]:
    with (journal.folder(settings, "spending") / str(day)).open("a") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        yield ledger
        ledger.flush()
        os.fsync(ledger.fileno())


def _total(ledger: str) -> float:
    try:
        return sum(map(float, ledger.split()))
    except ValueError:
        raise LazarusError(
            f"today's file in {journal.FOLDER}/spending is damaged; correct or delete it"
        ) from None
