"""What a browser target declares, and how it is looked at."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lazarus_tasks.healers.asking import Asking
from lazarus_tasks.healers.base import Fault, HealError, Reading
from lazarus_tasks.healers.browser import allowed, cdp, marks, tabs
from lazarus_tasks.healers.browser.session import Vault
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Argv, Interval, LocalPath, listed, mistake
from lazarus_tasks.settings.policy import Step

if TYPE_CHECKING:
    import psutil

_OWN_FLAGS = {"--remote-debugging-port": "debugPort", "--user-data-dir": "profile"}


class Stranger(HealError):
    """The port is answered by a browser that is not the target's."""


class Declaration(Asking):
    owner: Literal["lazarus", "app"] = "lazarus"
    """Who starts the browser. Write `app` if the application starts its own."""
    launch: Argv | None = None
    """The command that starts the browser. Lazarus adds `--remote-debugging-port` and
    `--user-data-dir`."""
    restart: Argv | None = None
    """A command that restarts whatever runs the browser, in place of `launch`."""
    debug_port: Annotated[int, Field(gt=0, lt=65_536)] | None = None
    """The browser's debugging port on 127.0.0.1."""
    profile: LocalPath | None = None
    """The profile's folder, which no other browser may use. `launch` needs it."""
    reopen: Annotated[
        list[Annotated[str, AfterValidator(allowed.checked)]], BeforeValidator(listed)
    ] = Field(default_factory=list)
    """Patterns of the pages that may be loaded again."""
    keep_tabs: bool | None = None
    """Whether reopened pages stay open as tabs. By default they do, unless an application drives
    the browser."""
    login: Argv | None = None
    """A command that logs the browser in again. It gets the browser's address in
    `LAZARUS_CDP_URL`."""
    ping_timeout: Interval = timedelta(seconds=3)
    """A browser or tab that is silent for this long is hung."""
    save_every: Interval = timedelta(seconds=10)
    """How often the session is saved while the browser is healthy."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.owner == "app" and self.launch:
            raise mistake("with owner: app, the application launches it; use restart", "launch")
        if self.owner != "app" and not self.debug_port:
            raise mistake("needs debugPort, or owner: app if the application starts the browser")
        if self.launch and self.restart:
            raise mistake("use either launch or restart (a service manager), not both", "restart")
        if self.launch and not self.profile:
            raise mistake("needs profile, a folder that no other browser uses", "launch")
        if self.each and self.debug_port:
            raise mistake("names one browser, so it cannot be used with `each`", "debugPort")
        for word in self.launch or ():
            flag, _, value = word.partition("=")
            same = value == str(self.debug_port) or self.cwd / value == self.profile
            if flag in _OWN_FLAGS and not same:
                raise mistake(
                    f"leave out {flag}: Lazarus adds it from {_OWN_FLAGS[flag]}", "launch"
                )
        return self

    @property
    def command(self) -> list[str]:
        own = [word for word in self.launch or () if word.partition("=")[0] not in _OWN_FLAGS]
        return [
            *own,
            f"--remote-debugging-port={self.debug_port}",
            f"--user-data-dir={self.profile}",
        ]

    @property
    def asks(self) -> bool:
        return self.directives or self.owner == "app"

    def actions(self) -> frozenset[str]:
        can_respawn = self.launch or self.restart or self.owner == "app"
        respawn = [ActionType.CHROME_RESPAWN] if can_respawn else []
        return frozenset({ActionType.CDP_RECONNECT, ActionType.SESSION_RESTORE, *respawn})

    def describe(self, step: Step) -> str:
        pages = f"tabs at {', '.join(self.reopen)}" if self.reopen else "no tabs"
        if step.action == ActionType.CHROME_RESPAWN:
            if self.launch:
                return f"end the browser of {self.profile}, then start `{shlex.join(self.command)}`"
            if self.restart:
                return f"run `{shlex.join(self.restart)}`"
            return "ask the application to start its browser again"
        if step.action == ActionType.SESSION_RESTORE:
            login = self.login and f"if its session has expired, run `{shlex.join(self.login)}`"
            if self.owner == "app":
                return login or "if its session has expired, ask the application to restore it"
            restore = f"put back the saved cookies and localStorage, and reopen {pages}"
            return f"{restore}; {login}" if login else restore
        if self.owner == "app":
            return "ask the application to reconnect"
        asking = "; ask the application to reconnect" if self.asks else ""
        return f"connect to port {self.debug_port} and free broken tabs, reloading {pages}{asking}"

    def known_context(self) -> frozenset[str]:
        return frozenset({"chromePid"})

    def outage_type(self) -> ErrorType:
        return ErrorType.CHROME_CRASH

    def can_probe(self) -> bool:
        return bool(self.debug_port or self.probe)

    def health(self, state_dir: Path) -> Reading:
        if not self.debug_port:
            return super().health(state_dir)
        reading = self.look(state_dir)
        if self.probe and reading.fault is Fault.GONE:
            return super().health(state_dir)
        return reading

    def look(self, state_dir: Path) -> Reading:
        """The browser alone, without the operator's probe."""
        try:
            with self.connected(state_dir) as browser:
                open_tabs = tabs.survey(browser)
        except (cdp.Unreachable, cdp.Silent, Stranger) as error:
            return Reading.present(str(error))
        except HealError as error:
            return Reading.cannot_tell(str(error))
        if broken := self.broken(open_tabs):
            said = [f"the tab at {allowed.shown(tab.url)} has {tab.state}" for tab in broken]
            return Reading.present("; ".join(said[:5]))
        well = sum(tab.state == "well" for tab in open_tabs)
        return Reading.gone(f"the browser and {well} of its {len(open_tabs)} tabs answer")

    def broken(self, open_tabs: list[tabs.Tab]) -> list[tabs.Tab]:
        """A silent tab may be busy or showing a dialog, so it counts only if it may be reloaded."""
        return [
            tab
            for tab in open_tabs
            if tab.state == "crashed" or (tab.state == "hung" and self.may_load(tab.url))
        ]

    def may_load(self, url: str) -> bool:
        return allowed.allows(self.reopen, url)

    def leaves_tabs(self, state_dir: Path) -> bool:
        """An application opens its own tabs again, beside which ours would pile up."""
        return not self.vault(state_dir).read().driven if self.keep_tabs is None else self.keep_tabs

    @contextmanager
    def connected(self, state_dir: Path, patience: float = 0) -> Iterator[cdp.Connection]:
        assert self.debug_port
        answered = False
        try:
            with cdp.connect(
                self.debug_port, patience or self.ping_timeout.total_seconds()
            ) as browser:
                if self.launch and not self._is_own(browser, state_dir):
                    problem = f"port {self.debug_port} belongs to a browser with another profile"
                    raise Stranger(f"{problem}; choose a free debugPort", final=True)
                browser.call("Browser.getVersion")
                answered = True
                marks.clear(state_dir, "hung")
                yield browser
        except cdp.Silent as error:
            if not (answered or patience):
                marks.put(state_dir, "hung")
            raise cdp.Silent(f"the browser is hung: {error}") from None
        except cdp.Unreachable as error:
            running = self.launch and self.processes(state_dir)
            state = "is running, but out of reach" if running else "is not running"
            raise cdp.Unreachable(f"the browser {state}: {error}") from None

    def still_hung(self, state_dir: Path) -> bool:
        """One that has just been silent for all of `pingTimeout` gets only a short second look."""
        seconds = self.ping_timeout.total_seconds()
        if not marks.put_since(state_dir, "hung", time.time() - 2 * seconds):
            return False
        try:
            with self.connected(state_dir, seconds / 10):
                return False
        except HealError as error:
            return isinstance(error, cdp.Silent)

    def vault(self, state_dir: Path) -> Vault:
        return Vault(state_dir, self.profile or self.debug_port)

    def problems(self) -> list[str]:
        found = super().problems()
        found += self.missing_programs(self.launch, self.restart, self.login)
        if not self.launch or not self.profile:
            return list(dict.fromkeys(found))
        existing = next(f for f in (self.profile, *self.profile.parents) if f.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            found.append(f"the profile {self.profile} cannot be written")
        flags = {word.partition("=")[0] for word in self.launch}
        # A wrapper script may add flags of its own.
        if Path(self.launch[0]).name.startswith(("chrom", "google-chrome")):
            if os.geteuid() == 0 and "--no-sandbox" not in flags:
                found.append("as root, Chromium starts only with --no-sandbox; use another user")
            screens = {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ, *self.env}
            if os.uname().sysname == "Linux" and not screens and "--headless" not in flags:
                found.append("there is no display; add --headless to launch, or DISPLAY to env")
        return list(dict.fromkeys(found))

    def processes(self, state_dir: Path) -> "list[psutil.Process]":
        from lazarus_tasks.healers.browser.profile import browsers_of

        assert self.profile
        return browsers_of(self.profile, state_dir / "process.json")

    def _is_own(self, browser: cdp.Connection, state_dir: Path) -> bool:
        from lazarus_tasks.healers.browser.profile import answers_at

        assert self.profile and self.debug_port
        record = state_dir / "process.json"
        return answers_at(self.profile, record, self.debug_port, browser.endpoint)
