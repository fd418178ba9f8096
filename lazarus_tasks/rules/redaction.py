"""Take secrets out of text and JSON data."""

import re
from typing import Any, TypeVar, cast

MARKER = "[REDACTED]"
T = TypeVar("T")
_NAME = r"(?:password|passwd|secret|token|api[_-]?key|authorization|cookie)"
_KEY = re.compile(rf"(?i){_NAME}$")
_TEXT = re.compile(
    rf"(?i)({_NAME}[\"']? ?[=:] ?[\"']?(?:bearer |basic )?|bearer |://[^\s:/@]{{0,99}}:(?=\S{{1,99}}@))"
    r"[^\s\"'@&,]+|\b(?:sk-|ghp_|xox[bp]-|AKIA)[\w-]{16,}"
)


def redact(value: T, patterns: tuple[str, ...] = ()) -> T:
    data: Any = value
    if isinstance(data, str):
        import re2

        data = _TEXT.sub(lambda found: (found[1] or "") + MARKER, data)
        for pattern in patterns:
            data = re2.sub(pattern, MARKER, data)
    elif isinstance(data, dict):
        data = {k: MARKER if _KEY.search(str(k)) else redact(v, patterns) for k, v in data.items()}
    elif isinstance(data, list):
        data = [redact(item, patterns) for item in data]
    return cast(T, data)
