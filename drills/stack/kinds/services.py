"""HTTP services."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import psutil

from drills.stack.case import Due, Kind, Observer
from drills.stack.kinds.near_misses import near_miss
from drills.stack.subject import Subject


class Service(Subject):
    family, program, ways, restart = "web", "service", ("log", "sentry"), "RESTART_SERVICE"

    def prepare(self) -> None:
        (self.folder / "release").write_text("version 1")

    def declaration(self) -> dict[str, Any]:
        return {"kind": "service", **self.as_process(), "watch": "500ms", "readyWithin": "10s"}

    def works(self) -> bool:
        return self.ask("work", 1) is not None


def killed(see: Observer, web: Service) -> None:
    web.process().kill()
    see.await_heal(web.works)


def frozen(see: Observer, web: Service) -> None:
    web.process().suspend()
    see.await_heal(web.works)


def broken_by(request: str, see: Observer, web: Service) -> None:
    web.ask(request)
    see.await_heal(web.works)


def module_missing(see: Observer, web: Service) -> None:
    web.ask("export")
    see.await_page()


def permission_lost(see: Observer, web: Service) -> None:
    (web.folder / "convert").touch(0o644)
    web.ask("convert")
    see.await_page()


def data_overwritten(see: Observer, web: Service) -> None:
    (web.folder / "stock.db").write_bytes(b"\xff" * 4096)
    web.ask("stock")
    see.await_page()


def bad_release(see: Observer, web: Service) -> None:
    (web.folder / "release").write_text("")
    web.process().kill()
    see.await_page()
    web.mend()


def relapse(see: Observer, web: Service) -> None:
    killed(see, web)
    time.sleep(5)
    web.process().kill()
    see.await_page("INS-002")
    see.await_heal(web.works)


def stumble(see: Observer, web: Service) -> None:
    web.ask("stumble", seconds="0.8")


def pause(see: Observer, web: Service) -> None:
    process = web.process()
    process.suspend()
    time.sleep(3)
    with suppress(psutil.NoSuchProcess):
        process.resume()


_ONE = ("RESTART_SERVICE",)
KINDS = [
    Kind("service-killed", Due.AUTO, 35, Service, killed, _ONE),
    Kind("service-crashed", Due.AUTO, 24, Service, partial(broken_by, "crash"), _ONE),
    Kind("service-wedged", Due.AUTO, 16, Service, partial(broken_by, "wedge"), _ONE),
    Kind("service-frozen", Due.AUTO, 8, Service, frozen, _ONE, seconds=12),
    Kind("service-out-of-memory", Due.GUARDED, 10, Service, partial(broken_by, "leak"), _ONE, 35),
    Kind("module-missing", Due.PERSON, 5, Service, module_missing, cost=0, once=True),
    Kind("permission-lost", Due.PERSON, 5, Service, permission_lost, cost=0, once=True),
    Kind("data-overwritten", Due.PERSON, 5, Service, data_overwritten, cost=0, once=True),
    Kind("bad-release", Due.PERSON, 3, Service, bad_release, _ONE * 3, 40, spoils_target=True),
    Kind("INS-002-relapse", Due.INSANITY, 3, Service, relapse, _ONE * 2, 12, cost=2),
    Kind("service-stumbles", Due.NOTHING, 12, Service, stumble, cost=0),
    Kind("service-pauses", Due.NOTHING, 8, Service, pause, cost=0),
    Kind("service-near-miss", Due.NOTHING, 20, Service, near_miss, cost=0),
]
