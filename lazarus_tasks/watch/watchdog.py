"""Tell the operator when a part of Lazarus itself is down, without the help of that part."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify import channels, http, pacing
from lazarus_tasks.notify.failure import Undelivered
from lazarus_tasks.stages import notify
from lazarus_tasks.stages.base import Services, heal_queue, log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch.downtime import Downtime

_PING_EVERY = timedelta(seconds=30)
_TRIES = 20
_MEANWHILE = {
    "Redis": "No report is taken in, and nothing is healed.",
    "MongoDB": "Reports wait in Redis, and nothing is healed.",
}


def roles_alive(services: Services) -> dict[str, bool]:
    served = services.store.presence.served_queues()
    return {
        "intake": "lazarus.critical" in served,
        "pipeline": "lazarus.dedup" in served,
        "heal": any(queue.startswith(heal_queue("", None)) for queue in served),
        "notify": "lazarus.notify" in served,
    }


class Watchdog:
    def __init__(self, services: Services) -> None:
        self._services, self._outages = services, Downtime(utcnow())
        # One thread a channel: its notices keep their order, and wait for no other channel.
        self._senders: dict[str, ThreadPoolExecutor] = defaultdict(partial(ThreadPoolExecutor, 1))
        self._pinger = ThreadPoolExecutor(1)
        self._next_ping = utcnow()
        self._config_problem: str | None = None
        self._outbox_was_due = self._has_served = False

    def look(self) -> None:
        """Called every few seconds."""
        problems, now = self._problems(), utcnow()
        for title, body in self._outages.see(problems, now):
            self._tell(title, body)
        self._mind_configuration()
        if not any(problems.values()):
            self._ping(now)
        if not (problems["Redis"] or problems["MongoDB"]):
            self._mind_outbox()

    def _problems(self) -> dict[str, str | None]:
        """A part is left out when nothing can be known of it."""
        store = self._services.store
        stores = {"Redis": store.redis_problem(), "MongoDB": store.mongo_problem()}
        problems = {name: why and f"{why}\n{_MEANWHILE[name]}" for name, why in stores.items()}
        with suppress(*STORE_ERRORS):
            alive = {} if stores["Redis"] else roles_alive(self._services)
            # The heal worker usually sends the notices too, and one death is one page.
            if not alive.get("heal"):
                alive.pop("notify", None)
            for role, up in alive.items():
                advice = f"Its work waits. See its log, or start `lazarus worker {role}`."
                problems[f"{role} worker"] = None if up else advice
            if not stores["Redis"]:
                problems |= self._server_problem()
        return problems

    def _server_problem(self) -> dict[str, str | None]:
        """A deployment that never ran a server does not miss one."""
        members = self._services.store.presence.members()
        serves = any("server" in member["roles"] for member in members)
        self._has_served |= serves
        advice = "No report comes in by HTTP. See its log, or start `lazarus serve`."
        return {"HTTP server": None if serves else advice} if self._has_served else {}

    def _mind_configuration(self) -> None:
        self._services.live.get()
        problem, before = self._services.live.problem, self._config_problem
        self._config_problem = problem
        if problem and problem != before:
            self._tell("Lazarus refused its new configuration", problem)
        elif before and not problem:
            self._tell("Lazarus's configuration is good again", "It is now in force.")

    def _mind_outbox(self) -> None:
        """Pages must go out even while every heal worker is busy or dead."""
        services = self._services
        with suppress(*STORE_ERRORS):
            # If it lacks the channels' variables, the notices would be addressed to nobody.
            if any(each.reaches_person for each in channels.active(services.settings).values()):
                due = notify.is_due(services)
                if due and self._outbox_was_due:
                    due = bool(notify.notify(services))
                self._outbox_was_due = due

    def _tell(self, title: str, body: str) -> None:
        body = self._services.intake.clean(body)
        notice = Notice(id=ulid(), kind=NoticeKind.SYSTEM, at=utcnow(), title=title, body=body)
        for name, channel in channels.active(self._services.settings).items():
            if channel.wants(notice):
                self._senders[name].submit(_insist, channel, notice)

    def _ping(self, now: datetime) -> None:
        if (url := self._services.settings.server.ping_url) and now >= self._next_ping:
            self._next_ping = now + _PING_EVERY
            self._pinger.submit(_ping, url)


def _insist(channel: channels.Channel, notice: Notice) -> None:
    for failures in range(1, _TRIES + 1):
        try:
            return channels.deliver(channel, notice)
        except Undelivered as failure:
            log.warning("%r was not delivered: %s", notice.title, failure)
            time.sleep(pacing.backoff(failures, failure.retry_after).total_seconds())
    return None


def _ping(url: str) -> None:
    try:
        if not (answer := http.request("GET", url)).ok:
            raise answer.refusal()
    except Undelivered as failure:
        log.warning("The ping to server.pingUrl failed: %s", failure)
