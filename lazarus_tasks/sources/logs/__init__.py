"""Log files as events. The format is detected for each record, so formats may be mixed.

bytes > `lines` > `documents` (JSON over several lines) > `envelopes` (Docker, syslog, journald)
> `assembly` (`formats` start records, `traces` continue them) > events, in the file's order.

These patterns run on every line, where `re` is several times faster than re2. Each is anchored
and either sees a bounded prefix or cannot backtrack, so time stays linear.
"""

from lazarus_tasks.sources.logs.record import Unreadable
from lazarus_tasks.sources.logs.stream import read_stream

__all__ = ["Unreadable", "read_stream"]
