"""What was done to the site, by the programs' own records. No healer is asked."""

import re
import time
from collections import Counter

from drills.site.site import SRV, Site

_ENDED = re.compile(r"(\w+)@shop FATAL: +terminating connection due to administrator")


class Touches:
    """Counts from when it is made."""

    def __init__(self, site: Site) -> None:
        self._site, self._since = site, time.time()
        self._db_log = (SRV / "pg/db.log").stat().st_size
        self._sizes: dict[str, int] = {}
        self._trims = 0
        site.by_hand.clear()
        self.look()

    def look(self) -> None:
        """Call it often: a trimmed log soon grows again."""
        sizes = {log.name: log.stat().st_size for log in (SRV / "logs").glob("*.log")}
        self._trims += any(sizes.get(name, 0) < size for name, size in self._sizes.items())
        self._sizes = sizes

    def count(self) -> Counter[str]:
        self.look()
        site, found = self._site, Counter({"logs": self._trims})
        lines = site.ledger(self._since)
        found.update(row.who for row in lines if row.what in ("started", "switched", "issued"))
        # A drain is a touch too, even if no restart follows it.
        found.update({row.who for row in lines if row.what == "out"} - set(found))
        runs = Counter((row.who, row.detail) for row in site.ledger(0) if row.what == "began")
        for task, task_id in {(row.who, row.detail) for row in lines if row.what == "began"}:
            if runs[task, task_id] > 1:
                found[f"{task}s" if runs[task, task_id] == 2 else f"{task}s, a third time"] += 1
        log = (SRV / "pg/db.log").read_bytes()[self._db_log :].decode(errors="replace")
        found.update(f"{user}'s sessions" for user in _ENDED.findall(log))
        found["nginx.conf"] = int(
            (SRV / "nginx.conf").stat().st_mtime > max(self._since, site.edited_at)
        )
        found["a bystander"] = int(site.bystander.poll() is not None)
        return found - site.by_hand
