"""A Redis at its memory limit refuses writes, yet it takes small ones to work the backlog off."""

from collections.abc import Sequence
from typing import Any

from redis import Redis

# The first line of a script that runs all the same. Only senders are turned away.
DRAINS = "#!lua flags=allow-oom\n"

_EACH = f"""{DRAINS}
local at, result = 1, nil
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  result = redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return result
"""


def write_anyway(redis: Redis, *commands: Sequence[Any]) -> Any:
    """Run the commands as one, and return the answer to the last."""
    return redis.eval(_EACH, 0, *(word for words in commands for word in (len(words), *words)))
