"""logfmt, as written by logrus, go-kit, slog and Docker's daemon."""

import json
import re
from datetime import datetime

from lazarus_tasks.sources.logs.formats import fields
from lazarus_tasks.sources.logs.levels import stated
from lazarus_tasks.sources.logs.record import Record

_PAIR = re.compile(r'([\w.@/-]++)=(?:"((?:[^"\\]++|\\.)*+)"?|(\S*+))\s*+')


def read(line: str, now: datetime) -> Record | None:
    pairs, at = {}, 0
    while pair := _PAIR.match(line, at):
        pairs[pair[1]] = pair[3] if pair[2] is None else _unquoted(pair[2])
        at = pair.end()
    if not pairs:
        return None
    if stated(pairs.get("at")):
        pairs.setdefault("level", pairs.pop("at"))  # Heroku
    roles = fields.roles_of(tuple(pairs))
    if not any(stated(pairs[key]) for key in roles.get("level", ())) and not (
        len(pairs) > 1 and pairs.get("msg", "").strip()
    ):
        return None
    for key in roles.get("error", ()):
        if pairs[key] in ("<nil>", "nil", "null"):
            del pairs[key]
    if rest := line[at:]:
        key = roles["message"][0] if "message" in roles else "msg"
        pairs[key] = f"{pairs.get(key, '')} {rest}".lstrip()
    record = fields.read(pairs, now)
    record.wraps = False
    return record


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(f'"{value}"', strict=False)) if "\\" in value else value
    except ValueError:
        return value.replace('\\"', '"')  # Go also writes escapes that JSON lacks, such as \x1b
