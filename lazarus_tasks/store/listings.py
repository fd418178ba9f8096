"""A Redis set that names keys which expire. A writer sets the key and lists it in one step."""

from collections.abc import Sequence

from redis import Redis

from lazarus_tasks.store.draining import DRAINS

_UNLIST = f"""{DRAINS}
for i = 2, #ARGV do
  if redis.call('EXISTS', ARGV[1] .. ARGV[i]) == 0 then redis.call('SREM', KEYS[1], ARGV[i]) end
end
"""


def unlist_gone(redis: Redis, listing: str, prefix: str, names: Sequence[str]) -> None:
    """Each is looked at again, as it may have been written since it was found gone."""
    if names:
        redis.eval(_UNLIST, 1, listing, prefix, *names)
