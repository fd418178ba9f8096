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
from lazarus_tasks.notify import channels, http, pacing, routing
from lazarus_tasks.notify.failure import Undelivered
from lazarus_tasks.stages import notify
from lazarus_tasks.stages.base import Services, heal_queue, log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.presence import parts_of
from lazarus_tasks.watch import absent_hosts, canary, stranded
from lazarus_tasks.watch.downtime import Downtime, News

_PING_EVERY = timedelta(seconds=30)
_TRIES = 20
_FORGET_AFTER = timedelta(minutes=10)
_ON_HOST = "worker on "
_OF_HOSTS = (_ON_HOST, absent_hosts.PART, absent_hosts.MANY)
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
    """The scheduler's looks after every part. A deputy looks only after the scheduler."""

    def __init__(self, services: Services, *, deputy: bool = False) -> None:
        self._deputy = deputy
        self._services, self._outages = services, Downtime(utcnow())
        # One thread a channel: its notices keep their order, and wait for no other channel.
        self._senders: dict[str, ThreadPoolExecutor] = defaultdict(partial(ThreadPoolExecutor, 1))
        self._pinger = ThreadPoolExecutor(1)
        self._next_ping = self._next_clearing = utcnow()
        self._config_problem: str | None = None
        self._config_waiting: str | None = None
        self._outbox_was_due = False
        self._vanished: set[str] = set()

    def look(self) -> None:
        """Called every few seconds."""
        problems, now = self._problems(), utcnow()
        for news in self._outages.see(problems, now):
            if self._is_first(news):
                self._tell(news.title, news.body, news.part, over=not news.down)
        if self._deputy:
            return
        self._mind_configuration()
        # A host that is down has had its page, and the rest of Lazarus still works.
        if not any(why for part, why in problems.items() if not part.startswith(_OF_HOSTS)):
            self._ping(now)
        if not (problems["Redis"] or problems["MongoDB"]):
            self._mind_outbox()
            self._forget_removed(now)

    def _forget_removed(self, now: datetime) -> None:
        if now >= self._next_clearing:
            self._next_clearing = now + _FORGET_AFTER
            services = self._services
            services.store.presence.forget_removed(services.settings.targets, now - _FORGET_AFTER)

    def _problems(self) -> dict[str, str | None]:
        """A part is left out when nothing can be known of it."""
        store, problems = self._services.store, {}
        if not self._deputy:
            stores = {"Redis": store.redis_problem(), "MongoDB": store.mongo_problem()}
            problems = {name: why and f"{why}\n{_MEANWHILE[name]}" for name, why in stores.items()}
        with suppress(*STORE_ERRORS):
            if not problems.get("Redis"):
                problems |= self._absences()
                self._outages.inherit(store.presence.told_down())
        if problems.get("MongoDB"):
            # The pipeline waits for it, and one outage is one page.
            problems.pop("pipeline", None)
        return problems

    def _absences(self) -> dict[str, str | None]:
        presence = self._services.store.presence
        here = {part for member in presence.members() for part in parts_of(member)}
        advice = (
            "Nothing is probed, and overdue work is not taken up. See its log, or start "
            "`lazarus scheduler`."
        )
        problems = {"scheduler": None if "scheduler" in here else advice}
        if self._deputy:
            return problems
        alive = roles_alive(self._services)
        # The heal worker usually sends the notices too, and one death is one page.
        if not alive["heal"]:
            del alive["notify"]
        for role, up in alive.items():
            advice = f"Its work waits. See its log, or start `lazarus worker {role}`."
            problems[f"{role} worker"] = None if up else advice
        # A busy heal worker is no news, and a dead worker has had its page.
        if alive["intake"] and alive["pipeline"]:
            stuck = canary.stuck_in(self._services.store)
            problems["pipeline"] = canary.complaint(stuck) if stuck and stuck != "heal" else None
        # Only what has run before is missed.
        known = presence.roster()
        if "server" in known:
            advice = "No report comes in by HTTP. See its log, or start `lazarus serve`."
            problems["HTTP server"] = None if "server" in here else advice
        for host, names in self._targets_by_host().items():
            if f"host {host}" in known:
                advice = (
                    f"Nothing probes or heals {absent_hosts.listed(names)}. See whether {host} "
                    "is up, and whether Lazarus runs there."
                )
                problems[f"{_ON_HOST}{host}"] = None if f"host {host}" in here else advice
        if (settings := self._services.settings).hosts:
            problems |= absent_hosts.problems(settings, known, here, presence.told_down())
        problems["writing to MongoDB"] = presence.refusal()
        return problems

    def _targets_by_host(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for target in self._services.settings.targets.values():
            if target.host and target.host not in self._services.settings.hosts:
                names[target.host].append(target.name)
        return names

    def _is_first(self, news: News) -> bool:
        """Several watchdogs may see the same thing. Without Redis, each of them tells."""
        with suppress(*STORE_ERRORS):
            if news.part != "Redis":
                return self._services.store.presence.first_to_tell(news.part, down=news.down)
        return True

    def _mind_configuration(self) -> None:
        problem, waiting = self._services.live.verdict()
        before, self._config_problem = self._config_problem, problem
        if problem and problem != before:
            self._tell("Lazarus refused its new configuration", problem, "configuration")
        elif before and not problem:
            body = waiting or "It is now in force."
            self._tell("Lazarus's configuration is good again", body, "configuration", over=True)
        if waiting and waiting != self._config_waiting:
            log.warning("%s", waiting)
        self._config_waiting = waiting

    def _mind_outbox(self) -> None:
        """Pages must go out even while every heal worker is busy or dead."""
        services = self._services
        with suppress(*STORE_ERRORS):
            # Twice in a row: another process may have seen a new channel a moment sooner.
            before, self._vanished = self._vanished, stranded.vanished_channels(services)
            for name in before & self._vanished:
                stranded.readdress(services, name)
            # If it lacks the channels' variables, the notices would be addressed to nobody.
            if any(each.reaches_person for each in channels.active(services.settings).values()):
                due = notify.is_due(services)
                if due and self._outbox_was_due:
                    due = bool(notify.notify(services))
                self._outbox_was_due = due

    def _tell(self, title: str, body: str, part: str, over: bool = False) -> None:
        notice = Notice(
            id=ulid(),
            kind=NoticeKind.SYSTEM,
            at=utcnow(),
            title=title,
            body=self._services.intake.clean(body),
            data={"alertKey": part.replace(" ", "-"), "over": over},
        )
        for channel in routing.recipients(self._services.settings, notice):
            self._senders[channel.name].submit(_insist, channel, notice)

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
            channel = channels.only_to(channel, failure.recipients)
            time.sleep(pacing.backoff(failures, failure.retry_after).total_seconds())
    return None


def _ping(url: str) -> None:
    try:
        if not (answer := http.request("GET", url)).ok:
            raise answer.refusal()
    except Undelivered as failure:
        log.warning("The ping to server.pingUrl failed: %s", failure)
