"""The judge: five visitors a second, through nginx, over TLS."""

import random
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from itertools import count
from typing import NamedTuple

from drills.site.site import PORTS, SRV

ROUTES = ["/orders"] * 4 + ["/price"] * 2 + ["/export"] * 2 + ["/checkout", "/pay"]
_PATIENCE = 5
_WELL_FOR = 4


class Visit(NamedTuple):
    began: float
    route: str
    served: bool
    # More than one if nginx had to try the other instance.
    upstreams: list[str]


class Traffic:
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self._under_way: dict[int, float] = {}
        self._tls = ssl.create_default_context(cafile=SRV / "tls/ca.pem")
        self._stop = threading.Event()
        threading.Thread(target=self._arrive, daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def is_well(self, since: float) -> bool:
        """For some seconds, every visit was served at the first try, and by both instances."""
        now = time.time()
        recent = [visit for visit in self.visits[-200:] if visit.began >= now - _WELL_FOR]
        return (
            now - _WELL_FOR >= since
            and all(now - began < 1 for began in list(self._under_way.values()))
            and all(visit.served and len(visit.upstreams) == 1 for visit in recent)
            and {visit.upstreams[0] for visit in recent}
            == {f"127.0.0.1:{port}" for port in PORTS.values()}
        )

    def lost(self, since: float) -> int:
        return sum(visit.began >= since and not visit.served for visit in self.visits)

    def _arrive(self) -> None:
        shuffled = random.Random(1)
        with ThreadPoolExecutor(5 * _PATIENCE) as visitors:
            for lap in count():
                for place, route in enumerate(shuffled.sample(ROUTES, len(ROUTES))):
                    if self._stop.wait(0.2):
                        return
                    visitors.submit(self._visit, route, 10 * lap + place)
                if lap % 3 == 0:
                    # A bug that every release has: the site's steady background of errors.
                    visitors.submit(self._get, f"/coupon?code=SALE{lap}")

    def _visit(self, route: str, number: int) -> None:
        began = self._under_way[number] = time.time()
        self.visits.append(Visit(began, route, *self._get(f"{route}?order={number}")))
        del self._under_way[number]

    def _get(self, path: str) -> tuple[bool, list[str]]:
        connection = HTTPSConnection("127.0.0.1", 8443, timeout=_PATIENCE, context=self._tls)
        try:
            with closing(connection):
                connection.request("GET", path)
                answer = connection.getresponse()
                answer.read()
                return answer.status == 200, answer.getheader("X-Upstreams", "").split(", ")
        except (OSError, HTTPException):
            return False, []
