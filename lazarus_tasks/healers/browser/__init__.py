"""Browsers: reconnect to Chromium, start it again, and put its session back."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from lazarus_tasks.healers.asking import with_answer
from lazarus_tasks.healers.base import (
    Applied,
    Ask,
    Declined,
    Fault,
    HealError,
    Job,
    Reading,
    preconditions,
)
from lazarus_tasks.healers.browser import cdp, marks, session, tabs
from lazarus_tasks.healers.browser.allowed import shown
from lazarus_tasks.healers.browser.declaration import Declaration
from lazarus_tasks.healers.rungs import steps_after
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.model.event import Event

if TYPE_CHECKING:
    import psutil

_STOP_WITHIN = 3
_ON_ITS_WAY = 10
_STILL_HUNG = "the browser is hung: it has stayed silent past its pingTimeout"


class Browser(Declaration):
    def check(self, job: Job) -> Reading:
        if job.action == ActionType.SESSION_RESTORE:
            return self._check_session(job)
        if self.still_hung(job.state_dir):
            return Reading.present(_STILL_HUNG)
        reading = self.health_for(job)
        if reading.fault is not Fault.GONE or job.event.type is ErrorType.CHROME_CRASH:
            return reading
        if job.event.type is ErrorType.MEMORY_EXHAUSTED:
            return reading.blind_to("its memory")
        if self.asks and marks.put_since(job.state_dir, "renewed", _happened(job.event)):
            return Reading.gone(f"{reading.evidence}, and it was healed after this error")
        if self.asks:
            return Reading.cannot_tell(f"{reading.evidence}, but the application may be cut off")
        return reading

    def apply(self, job: Job) -> Applied | Ask:
        if job.action == ActionType.CDP_RECONNECT:
            return self._reconnect(job)
        if job.action == ActionType.CHROME_RESPAWN:
            return self._respawn(job)
        return self._restore(job)

    def verify(self, job: Job) -> Reading:
        # The operator's probe may need the session, which is not back yet.
        if job.action == ActionType.CHROME_RESPAWN and self._restore_follows(job):
            reading = self.look(job.state_dir)
        else:
            reading = with_answer(job, self.health_for(job))
        if job.action == ActionType.SESSION_RESTORE and self._login_is_unproven(job):
            return reading.blind_to("its login")
        # One crash is often reported twice: by the probe, and by the application as a disconnect.
        if reading.fault is Fault.GONE and (job.answer or job.action == ActionType.CHROME_RESPAWN):
            marks.put(job.state_dir, "renewed")
        return reading

    def tend_every(self) -> timedelta | None:
        return None if self.owner == "app" else self.save_every

    def tend(self, state_dir: Path) -> None:
        vault = self.vault(state_dir)
        if self.owner != "app" and not vault.awaits_restore():
            vault.save(self._session_now(state_dir))

    def _reconnect(self, job: Job) -> Applied | Ask:
        if not self.debug_port:
            return self.ask(job, job.action, {})
        if self.still_hung(job.state_dir):
            raise HealError(_STILL_HUNG, final=True)
        try:
            with self.connected(job.state_dir) as browser:
                revived = "" if self.owner == "app" else self._revive(job, browser)
        except HealError as error:
            raise HealError(str(error), final=True) from None
        if self.asks:
            return self.ask(job, job.action, {"wsEndpoint": browser.endpoint})
        return Applied(f"connected{revived}", {"wsEndpoint": browser.endpoint})

    def _revive(self, job: Job, browser: cdp.Connection) -> str:
        open_tabs = tabs.survey(browser)
        broken, said = self.broken(open_tabs), ""
        if not self.leaves_tabs(job.state_dir):
            # A browser with a window ends with its last tab.
            if broken and broken == open_tabs:
                tabs.open_blank(browser)
            tabs.close(browser, broken)
            return "".join(f"; closed the {tab.state} tab at {shown(tab.url)}" for tab in broken)
        for was, tab in zip(broken, tabs.freed(browser, broken), strict=True):
            url = was.url if self.may_load(was.url) else tabs.BLANK
            done = "loaded it again" if url == was.url else "left it blank: it is not under reopen"
            try:
                tabs.load(browser, tab, url, self.ready_within.total_seconds())
            except HealError as error:
                # A site that is down is no reason to respawn; verification judges the tab.
                done = str(error)
            said += f"; the tab at {shown(was.url)} had {was.state}, {done}"
        return said

    def _respawn(self, job: Job) -> Applied | Ask:
        if self.owner == "app":
            if self.restart:
                return Applied(self.run(job, self.restart))
            return self.ask(job, job.action, {})
        may_answer = job.event.type is ErrorType.MEMORY_EXHAUSTED or self.directives
        if may_answer and not self.still_hung(job.state_dir):
            # If it still answers, its session is fresher than the saved one.
            with suppress(HealError):
                self.tend(job.state_dir)
        old = [] if self.restart else self._replaceable(job)
        if self._restore_follows(job):
            self.vault(job.state_dir).expect_restore()
        done = Applied(self.run(job, self.restart)) if self.restart else self._launch(job, old)
        marks.clear(job.state_dir, "hung")
        endpoint = self._await_browser(job)
        if self.directives and not self._restore_follows(job):
            return self.ask(job, ActionType.CDP_RECONNECT, {"wsEndpoint": endpoint})
        return Applied(done.message, done.metadata | {"wsEndpoint": endpoint})

    def _replaceable(self, job: Job) -> "list[psutil.Process]":
        """The old browser's processes. It declines if a new one could not take their place."""
        from lazarus_tasks.healers import processes
        from lazarus_tasks.healers.browser import profile

        assert self.debug_port
        with preconditions():
            processes.stoppable(old := self.processes(job.state_dir))
        # A browser that was just killed no longer shows its files, but may still hold its port.
        deadline = time.monotonic() + _STOP_WITHIN
        while profile.taken(self.debug_port) and not profile.listener(old, self.debug_port):
            if time.monotonic() > deadline:
                problem = f"another program has port {self.debug_port}; choose a free debugPort"
                raise Declined(problem)
            time.sleep(0.05)
        return old

    def _launch(self, job: Job, old: "list[psutil.Process]") -> Applied:
        from lazarus_tasks.healers import processes
        from lazarus_tasks.healers.browser import profile

        assert self.profile
        record = job.state_dir / "process.json"
        processes.stop(old, _STOP_WITHIN)
        profile.unlock(self.profile)
        env = self.environment(job)
        pid = processes.launch(self.command, cwd=self.cwd, env=env, log=job.log, record=record)
        ended = "ended the old browser and " if old else ""
        return Applied(f"{ended}started {self.command[0]} as pid {pid}", {"newPid": pid})

    def _await_browser(self, job: Job) -> str:
        deadline = time.monotonic() + self.ready_within.total_seconds()
        while True:
            try:
                with self.connected(job.state_dir) as browser:
                    return browser.endpoint
            except HealError as error:
                if self.launch and not self.processes(job.state_dir):
                    raise HealError(f"the new browser {_ending(job)}") from None
                if time.monotonic() > deadline:
                    raise HealError(f"after the respawn, {error}") from None
            time.sleep(0.1)

    def _restore_follows(self, job: Job) -> bool:
        return ActionType.SESSION_RESTORE in steps_after(self, job) and self._has_saved(job)

    def _saved(self, job: Job) -> session.Session:
        vault = self.vault(job.state_dir)
        expired = job.event.type is ErrorType.SESSION_EXPIRED and not vault.awaits_restore()
        return vault.before_loss() if expired else vault.read()

    def _has_saved(self, job: Job) -> bool:
        saved = self._saved(job)
        restorable = saved.live_cookies() or saved.storage or any(map(self.may_load, saved.urls))
        return self.owner != "app" and bool(restorable)

    def _check_session(self, job: Job) -> Reading:
        if self._has_saved(job) and self.vault(job.state_dir).awaits_restore():
            return Reading.present("the browser was respawned, and its session is not back yet")
        if job.event.type is not ErrorType.SESSION_EXPIRED:
            return Reading.gone("there is no session to restore")
        try:
            if self._lost_something(job):
                return Reading.present("the browser has lost cookies or storage that were saved")
        except HealError as error:
            return Reading.present(str(error))
        if self.probe:
            return self.health_for(job)
        return Reading.cannot_tell("only the site knows whether the session is still good")

    def _lost_something(self, job: Job) -> bool:
        return self._has_saved(job) and self._saved(job).lost_from(self._session_now(job.state_dir))

    def _restore(self, job: Job) -> Applied | Ask:
        marks.clear(job.state_dir, "unproven")
        respawned = self._has_saved(job) and self.vault(job.state_dir).awaits_restore()
        if respawned or self._lost_something(job):
            said = self._put_back(job, respawned)
        elif self.login:
            said = self._log_in(job, self._login_pages(job))
        elif self.asks:
            return self.ask(job, job.action, {})
        else:
            raise Declined(
                "no saved session is better than this one; log in again, or declare `login`"
            )
        if self.directives and respawned:
            return self.ask(job, ActionType.CDP_RECONNECT, {"wsEndpoint": self._await_browser(job)})
        return Applied(said)

    def _put_back(self, job: Job, respawned: bool) -> str:
        saved, seconds = self._saved(job), self.ready_within.total_seconds()
        urls, stay = list(filter(self.may_load, saved.urls)), self.leaves_tabs(job.state_dir)
        needed = saved if respawned else saved.still_needed(self._session_now(job.state_dir))
        with self.connected(job.state_dir) as browser:
            contents = needed.put_back(browser, overwrite=respawned, seconds=seconds)
            failures = (tabs.reopen if stay else tabs.try_pages)(browser, urls, seconds)
        self.vault(job.state_dir).restored(saved)
        if failures:
            said = f"restored {contents}, but {_listed(failures)}"
            if not self.login:
                raise HealError(said, final=True)
            return f"{said}; {self._log_in(job, list(failures), failures, reopen=stay)}"
        left = len(saved.urls) - len(urls)
        closed = f"; {left} not under reopen stayed closed" if left else ""
        pages = f"and {len(urls)} tabs" if stay else f"and checked {len(urls)} pages"
        return f"restored {contents} {pages}{closed}"

    def _login_pages(self, job: Job) -> list[str]:
        """Its tabs may be at the login form by now, so the addresses under `reopen` count too."""
        named = [pattern for pattern in self.reopen if "*" not in pattern]
        pages = [*named, *filter(self.may_load, self._saved(job).urls)]
        return [] if self.owner == "app" else pages

    def _log_in(
        self, job: Job, pages: list[str], failed: dict[str, str] | None = None, reopen: bool = False
    ) -> str:
        """The proof is a page that failed before the command, and loads after it."""
        assert self.login
        seconds = self.ready_within.total_seconds()
        if pages and failed is None:
            with self.connected(job.state_dir) as browser:
                failed = tabs.try_pages(browser, pages, seconds)
        address = {"LAZARUS_CDP_URL": f"http://127.0.0.1:{self.debug_port}"}
        runner = self.model_copy(update={"env": self.env | address}) if self.debug_port else self
        try:
            said = runner.run(job, self.login)
        except HealError as error:
            # Sites lock an account after a few wrong tries.
            raise HealError(str(error), final=True) from None
        if not failed:
            marks.put(job.state_dir, "unproven")
            return said
        with self.connected(job.state_dir) as browser:
            still = (tabs.reopen if reopen else tabs.try_pages)(browser, list(failed), seconds)
        if not (mended := [url for url in failed if url not in still]):
            raise HealError(f"{said}, but {_listed(still)}", final=True)
        self.vault(job.state_dir).restored(self._session_now(job.state_dir))
        return f"{said}, and {shown(mended[0])} loads again"

    def _login_is_unproven(self, job: Job) -> bool:
        return not (self.probe or job.answer) and marks.put_since(job.state_dir, "unproven", 0)

    def _session_now(self, state_dir: Path) -> session.Session:
        with self.connected(state_dir) as browser:
            earlier = self.vault(state_dir).read()
            return session.Session.capture(browser, tabs.survey(browser), earlier)


def _listed(failures: dict[str, str]) -> str:
    return "; ".join(list(failures.values())[:5])


def _ending(job: Job) -> str:
    from lazarus_tasks.healers import processes

    end = processes.ending(job.state_dir / "process.json", job.attempt_id)
    return end.summary() if end else "has exited"


def _happened(event: Event) -> float:
    """A sender's clock is believed for as long as a report can be on its way, and no further."""
    received = event.timestamp.timestamp()
    told = event.occurred_at.timestamp() if event.occurred_at else received
    return min(received, max(told, received - _ON_ITS_WAY))
