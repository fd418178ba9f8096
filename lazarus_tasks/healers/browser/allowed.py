"""Which pages may be loaded again. Loading a page can repeat an order, so the default is none."""

import re
from collections.abc import Sequence

_PARTS = re.compile(r"(https?|file)://([^/?#\\]*)(.*)", re.IGNORECASE | re.DOTALL)


def checked(pattern: str) -> str:
    if pattern != "*" and not _PARTS.fullmatch(pattern):
        raise ValueError("must be an address such as https://shop.example.com/reports/*")
    return pattern


def allows(patterns: Sequence[str], url: str) -> bool:
    """The host and the rest are matched apart, so that a `*` in the host stays in the host."""
    page = _split(url)
    return page is not None and any(
        (rule := _split(pattern)) is None or all(map(_fits, rule, page)) for pattern in patterns
    )


def shown(url: str) -> str:
    """Without the password and the query, which may hold tokens."""
    parts = _split(url)
    if parts is None:
        return url.partition(",")[0][:100]
    return f"{parts[0]}://{parts[1]}{re.split('[?#]', parts[2], maxsplit=1)[0]}"[:200]


def _split(url: str) -> tuple[str, str, str] | None:
    if not (parts := _PARTS.fullmatch(url)):
        return None
    scheme, host = parts[1].lower(), parts[2].rpartition("@")[2].lower()
    return scheme, host.removesuffix(":443" if scheme == "https" else ":80"), parts[3] or "/"


def _fits(pattern: str, text: str) -> bool:
    import re2

    return bool(re2.fullmatch(".*".join(map(re2.escape, pattern.split("*"))), text))
