"""Apply the discovery rules of this host, over and over."""

import threading
import time

from lazarus_tasks.healers.managers import ManagerError
from lazarus_tasks.healers.managers.selection import select_now
from lazarus_tasks.settings.discovery import Rule
from lazarus_tasks.settings.selected import with_selected
from lazarus_tasks.watch.outlet import Outlet, log


class Discovery(threading.Thread):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(name="discovery", daemon=True)
        self._outlet = outlet
        self._due: dict[str, float] = {}
        self._trouble: dict[str, str] = {}

    def run(self) -> None:
        while True:
            for rule in self._outlet.written.discover:
                if rule.host == self._outlet.host and time.monotonic() >= self._due.get(
                    rule.key, 0
                ):
                    self._try(rule)
                    self._due[rule.key] = time.monotonic() + rule.every.total_seconds()
            time.sleep(1)

    def _try(self, rule: Rule) -> None:
        try:
            self._apply(rule)
            self._trouble.pop(rule.key, None)
        except ManagerError as error:
            if self._trouble.get(rule.key) != str(error):
                log.warning("Discovery keeps the targets that it has: %s", error)
            self._trouble[rule.key] = str(error)
        except self._outlet.errors as error:
            log.debug("Discovery could not save what it found: %s", error)
        except Exception:
            log.exception("Discovery met an unexpected error")

    def _apply(self, rule: Rule) -> None:
        settings, before = self._outlet.written, self._outlet.selection(rule.key)
        if (selected := select_now(settings, rule, before)) == before:
            return
        self._outlet.save_selection(rule.key, selected)
        old, new = ({each.name for each in group} for group in (before, selected))
        for verb, names in (("selected", sorted(new - old)), ("dropped", sorted(old - new))):
            if names:
                more = f" and {len(names) - 10} more" if len(names) > 10 else ""
                log.info("Discovery %s %s%s", verb, ", ".join(names[:10]), more)
        for remark in with_selected(settings, {rule.key: selected})[1]:
            log.warning("Discovery: %s", remark)
