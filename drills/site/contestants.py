"""Lazarus and Monit, each with the pager that it reports to."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from email import message_from_bytes
from typing import Any, ClassVar

import httpx
from aiosmtpd.controller import Controller

from drills.faults.pager import Pager
from drills.site.site import SRV, Site
from drills.stack.subject import DrillError, until
from lazarus_tasks.model.enums import PAGES

_FOLLOWED = ("logs/nginx.log", "pg/db.log", "logs/beat.log", "logs/broker.log")


class Lazarus:
    site_env: ClassVar = {"REPORT_TO": "localhost:7734"}

    def __init__(self, site: Site, cleanup: ExitStack) -> None:
        self._site, self._pager = site, Pager()
        cleanup.callback(self._pager.close)
        up = site.spawn("up", "lazarus", "up", "--no-flower", LAZARUS_WEBHOOK_URL=self._pager.url)
        said = SRV / "run/up.out"
        until(lambda: up.poll() is not None or "Lazarus is ready" in said.read_text(), 180)
        if "Lazarus is ready" not in said.read_text():
            raise DrillError(f"`lazarus up` did not start: {said.read_text()[-2000:]}")
        state = json.loads((SRV / ".lazarus/state.json").read_text())
        token = {"Authorization": f"Bearer {state['operatorToken']}"}
        self._http = httpx.Client(base_url=state["url"], headers=token, timeout=60, trust_env=False)
        site.spawn("tail", "lazarus", "tail", *_FOLLOWED)
        if not until(lambda: "Reading" in (SRV / "run/tail.out").read_text(), 120):
            raise DrillError("`lazarus tail` did not start")

    def pages(self) -> list[str]:
        return [notice["title"] for notice in self._pager.notices if notice["kind"] in PAGES]

    def is_busy(self) -> bool:
        """For the pace alone: the next outage waits until this one's remedy has been judged."""
        return bool(self._incidents(status="HEALING"))

    @contextmanager
    def stood_down(self) -> Iterator[None]:
        """While a person mends the site."""
        self._site.run("lazarus", "pause")
        yield
        for incident in self._incidents():
            if incident["status"] not in ("NEW", "RESOLVED"):
                self._http.post(f"/api/incidents/{incident['id']}/resolve", json={})
        self._site.run("lazarus", "resume")

    def _incidents(self, **filters: str) -> list[dict[str, Any]]:
        return self._http.get("/api/incidents", params={"limit": 1000, **filters}).json()["items"]

    def keep_records(self) -> None:
        history = self._http.get("/api/history", params={"limit": 1000}).json()["items"]
        kept = {"incidents": self._incidents(), "history": history, "notices": self._pager.notices}
        (SRV / "records.json").write_text(json.dumps(kept, indent=1))


class Monit:
    site_env: ClassVar = {}

    def __init__(self, site: Site, cleanup: ExitStack) -> None:
        self._site, self._subjects = site, list[str]()
        mail = Controller(self, hostname="127.0.0.1", port=2525, ready_timeout=30)
        mail.start()
        cleanup.callback(mail.stop)
        (SRV / "monitrc").chmod(0o600)
        site.run("monit", "-t", "-c", "monitrc")
        self._start()

    def _start(self) -> None:
        self._process = self._site.spawn("monit", "monit", "-I", "-c", "monitrc")
        time.sleep(2)

    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:
        subject = message_from_bytes(envelope.content)["Subject"]
        if "succeeded" not in subject and "recovery" not in subject:
            self._subjects.append(subject)
        return "250 OK"

    def pages(self) -> list[str]:
        return list(self._subjects)

    def is_busy(self) -> bool:
        return False

    def keep_records(self) -> None:
        """Its log is in the site's folder already."""

    @contextmanager
    def stood_down(self) -> Iterator[None]:
        self._process.terminate()
        self._process.wait()
        yield
        (SRV / "run/monit.state").unlink(missing_ok=True)
        self._start()


CONTESTANTS = {"lazarus": Lazarus, "monit": Monit}
