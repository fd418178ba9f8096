"""Times as logs write them. What a log leaves out (zone, year, day) is taken from `now`."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from lazarus_tasks.sources.events import read_time

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTH = f"(?:{'|'.join(_MONTHS)})"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?: [AP]M\b)?(?:Z| ?[+-]\d\d:?\d\d\b| UTC\b| GMT\b)?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d[-/.]\d\d[T _]|\d\d[-/ ]{MONTH}[-/ ]\d{{4}}[ :]"
    rf"|(?:[A-Z][a-z][a-z] )?{MONTH} [ \d]?\d(?:, \d{{4}})? |\d\d?[-/.]\d\d?[-/.]\d{{2,4}},? "
)
TIME = rf"(?:{_DATE})?{_CLOCK}(?: 20\d\d(?=\]| - ))?"
_PARTS = re.compile(
    r"(.*?)(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(?: ([AP])M)? ?(Z|UTC|GMT|[+-][\d:]+)?( \d{4})?"
)
_NUMBERS = re.compile(r"\d+")
_MONTH = re.compile(MONTH)
# A writer's clock or zone may be ahead of the reader's.
_AHEAD = timedelta(days=1)


def moment(value: object, now: datetime) -> datetime | None:
    """None for what is no time, and for a date such as 03/04/2026 that reads two ways."""
    try:
        if not isinstance(value, str) or value.replace(".", "", 1).isdigit():
            return read_time(value)
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            # Equal times in different zones are one cache key, so the zone is given too.
            time = _spelled(value[:60], now, now.tzinfo)
        if not 1970 < time.year < 9999:
            return None
        return time if time.tzinfo else time.replace(tzinfo=now.tzinfo)
    except (ValueError, OverflowError, OSError):
        return None


@lru_cache(maxsize=256)
def _spelled(text: str, now: datetime, _zone: tzinfo | None) -> datetime:
    if not (parts := _PARTS.fullmatch(text)):
        raise ValueError
    date, hour, minute, second, fraction, half, zone, year = parts.groups("")
    hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    zone = "Z" if zone.isalpha() else zone
    clock = f"T{hours:02}:{minute}:{second}.{fraction or 0}{zone}"
    numbers = _NUMBERS.findall(date + year)
    if not numbers:
        time = datetime.fromisoformat(f"{now.date()}{clock}")
        late = time.replace(tzinfo=time.tzinfo or now.tzinfo) > now + timedelta(hours=1)
        return time - timedelta(days=late)
    if name := _MONTH.search(date):
        month = _MONTHS.index(name[0]) + 1
        if len(numbers) == 1:
            return _latest(f"{month:02}-{numbers[0]:0>2}{clock}", now)
        return datetime.fromisoformat(f"{numbers[1]}-{month:02}-{numbers[0]:0>2}{clock}")
    return datetime.fromisoformat("-".join(numbers) + clock)


def yearless(month_day: str, clock: str, now: datetime) -> datetime | None:
    """From `0304` and `10:00:00.123` or `100000.123`, as Chromium and glog write them."""
    try:
        return _latest(f"{month_day[:2]}-{month_day[2:]}T{clock}", now)
    except ValueError:
        return None


def _latest(rest: str, now: datetime) -> datetime:
    horizon = now + _AHEAD
    for year in range(horizon.year, horizon.year - 5, -1):
        try:
            time = datetime.fromisoformat(f"{year}-{rest}")
        except ValueError:
            continue  # 29 February
        time = time if time.tzinfo else time.replace(tzinfo=now.tzinfo)
        if time <= horizon:
            return time
    raise ValueError
