"""Incidents in memory, where the stages have MongoDB."""

import heapq
from collections import OrderedDict, defaultdict

from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage.ledger import lookups_of


class Memory:
    def __init__(self) -> None:
        self.incidents: OrderedDict[str, Incident] = OrderedDict()
        self.latest: dict[str, Incident] = {}
        self._index: dict[str, set[str]] = defaultdict(set)
        self._keys: dict[str, set[str]] = {}

    def get(self, incident_id: str) -> Incident | None:
        return self.incidents.get(incident_id)

    def look_up(self, key: str, limit: int) -> list[Incident]:
        return [self.incidents[each] for each in heapq.nlargest(limit, self._index.get(key, ()))]

    def look_up_all(self, keys: list[str]) -> list[Incident]:
        return [incident for key in keys for incident in self.look_up(key, 1)]

    def tally(self, key: str) -> int:
        return len(self._index.get(key, ()))

    def put(self, incident: Incident) -> None:
        self.remove(incident)
        self.incidents[incident.id] = incident
        if incident.generation >= self.latest.get(incident.key, incident).generation:
            self.latest[incident.key] = incident
        self._keys[incident.id] = lookups_of(incident)
        for key in self._keys[incident.id]:
            self._index[key].add(incident.id)

    def remove(self, incident: Incident) -> None:
        self.incidents.pop(incident.id, None)
        if self.latest.get(incident.key) is incident:
            del self.latest[incident.key]
        for key in self._keys.pop(incident.id, ()):
            self._index[key].discard(incident.id)
            if not self._index[key]:
                del self._index[key]
