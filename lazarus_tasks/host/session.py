"""Poll the server: say that this host is alive, and take its orders."""

import logging
import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from lazarus_tasks.host.changes import Changes
from lazarus_tasks.host.link import LinkError
from lazarus_tasks.host.orders import carry_out
from lazarus_tasks.host.uplink import Uplink
from lazarus_tasks.model.hosts import Order, Poll, Reply
from lazarus_tasks.outage import outlines

log = logging.getLogger("lazarus")
# Spread, so that hosts do not all return at once, and short, so that none is missed meanwhile.
_PAUSE = (0.5, 2.0)
_MOST_MISMATCHES, _LONGEST_TEXT = 20, 2000


class Session:
    def __init__(self, uplink: Uplink, identity: str, is_behind: Callable[[], bool]) -> None:
        self._uplink, self._identity, self._is_behind = uplink, identity, is_behind
        self._changes = Changes(uplink.link, uplink.journal)
        self._working: dict[str, threading.Thread] = {}
        # Since the poll began, which may therefore bring them again.
        self._answered: set[str] = set()
        self._version, self._outline, self._skew = version("lazarus-tasks"), "", 0.0
        self._trouble = ""
        self._told: list[str] = []
        self._leaving = False

    def begin(self) -> None:
        """A mistake in the setup ends the command. A server that is away is waited for."""
        try:
            self._poll()
        except LinkError as error:
            if error.setup:
                raise
            self._cut_off(error)

    def keep_polling(self) -> None:
        while not self._leaving:
            try:
                self._poll()
            except Exception as error:
                self._cut_off(error)
                time.sleep(random.uniform(*_PAUSE))

    def leave(self, seconds: float) -> None:
        """Take no more orders, and let those that have begun end."""
        self._leaving, deadline = True, time.monotonic() + seconds
        for thread in list(self._working.values()):
            thread.join(max(deadline - time.monotonic(), 0))
        with suppress(LinkError):
            self._uplink.ask("leaving", self._identity)

    def _poll(self) -> None:
        uplink = self._uplink
        problem, waiting = uplink.live.verdict()
        mismatches = [self._short(said) for said in uplink.mismatches()[:_MOST_MISMATCHES]]
        for said in mismatches:
            if said not in self._told:
                log.warning("%s", said)
        self._told, self._answered = mismatches, set()
        poll = Poll(
            session=self._identity,
            machine=socket.gethostname(),
            version=self._version,
            waits=uplink.connected,
            has=list(self._working),
            probes=uplink.take_probes(),
            outline=self._outline,
            mismatches=mismatches,
            spooled=self._is_behind(),
            skew=self._skew,
            config_problem=problem and self._short(problem),
            config_waiting=waiting and self._short(waiting),
        )
        answer = uplink.link.ask("/poll", poll)
        if not isinstance(answer.get("orders"), list):
            raise LinkError(f"{uplink.link.url} does not answer as Lazarus.", setup=True)
        self._skew = round(time.time() - answer["now"], 3)
        if "outline" in answer:
            uplink.outline, self._outline = answer["outline"], outlines.digest(answer["outline"])
        if not uplink.connected:
            log.info("Connected to %s as %s", uplink.link.url, uplink.host)
        uplink.connected, uplink.stands_by, self._trouble = True, False, ""
        for order in answer["orders"]:
            self._take(order)

    def _short(self, text: str) -> str:
        return self._uplink.clean(text)[:_LONGEST_TEXT]

    def _cut_off(self, error: Exception) -> None:
        status = error.status if isinstance(error, LinkError) else None
        self._uplink.connected = False
        self._uplink.stands_by |= status == 409
        if self._trouble != str(error):
            self._trouble = str(error)
            then = "This one stands by" if status == 409 else "Nothing is healed meanwhile"
            log.warning("%s %s, and tries again.", error, then, exc_info=status is None)

    def _take(self, order: dict[str, Any]) -> None:
        key = order["id"]
        if not (self._leaving or key in self._working or key in self._answered):
            self._working[key] = threading.Thread(target=self._work, args=[order], daemon=True)
            self._working[key].start()

    def _work(self, given: dict[str, Any]) -> None:
        try:
            reply = carry_out(Order.model_validate(given), self._uplink, self._changes)
        except ValidationError:
            why = f"its Lazarus {self._version} cannot read the order; give it the server's version"
            reply = Reply(status="refused", why=why)
        except Exception as error:
            log.exception("An order met an unexpected error")
            reply = Reply(status="refused", why=self._short(f"{type(error).__name__}: {error}"))
        try:
            self._answer(given["id"], reply)
            self._answered.add(given["id"])
        except LinkError:
            # The order comes again if the server still waits. A change is then only looked up.
            time.sleep(_PAUSE[0])
        finally:
            del self._working[given["id"]]

    def _answer(self, order_id: str, reply: Reply) -> None:
        try:
            self._uplink.link.ask(f"/replies/{order_id}", reply)
        except LinkError as error:
            if error.status != 413:
                raise
            why = "the host's reply is larger than the proxy or the server allows"
            shorter = Reply(status="failed", why=why, final=True, ticket=reply.ticket)
            self._uplink.link.ask(f"/replies/{order_id}", shorter)
