"""Which rate baselines are kept for long. A flood of new components must not fill Redis."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from redis import Redis

MOST = 20_000

_ADMIT = f"""#!lua flags=allow-oom
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, ARGV[1])
local places, refused = {MOST} - redis.call('ZCARD', KEYS[1]), {{}}
for i = 3, #ARGV do
  if places > 0 or redis.call('ZSCORE', KEYS[1], ARGV[i]) then
    places = places - redis.call('ZADD', KEYS[1], ARGV[2], ARGV[i])
  else
    refused[#refused + 1] = ARGV[i]
  end
end
return refused
"""


class Baselines:
    def __init__(self, redis: Redis) -> None:
        self._admit = redis.register_script(_ADMIT)

    def without_place(self, keys: Sequence[str], now: datetime, life: timedelta) -> set[str]:
        """Gives or renews a place for each key that it can. None is ever ousted."""
        times = (now.timestamp(), (now + life).timestamp())
        refused = self._admit(["lazarus:baselines"], [*times, *keys]) if keys else []
        return {key.decode() for key in refused}
