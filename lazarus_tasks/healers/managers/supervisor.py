"""supervisord, through its XML-RPC interface."""

import configparser
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lazarus_tasks.healers.managers import http, listings
from lazarus_tasks.healers.managers.base import (
    CRASHES,
    CRASHES_WITHIN,
    STABLE_AFTER,
    Connection,
    Exit,
    Found,
    Manager,
    ManagerError,
    Phase,
    State,
    after_cut,
    last_lines,
    local_pid,
)
from lazarus_tasks.healers.managers.memory import note, recall
from lazarus_tasks.settings.addresses import without_login
from lazarus_tasks.settings.base import LocalPath

_BAD_NAME, _SPAWN_ERROR, _ALREADY_STARTED, _NOT_RUNNING = 10, 50, 60, 70
_TAIL = 32 * 1024
_PHASES = {
    "RUNNING": (Phase.RUNNING, "{} runs under supervisord"),
    "STARTING": (Phase.CHANGING, "supervisord is starting {}"),
    "BACKOFF": (Phase.CHANGING, "supervisord is about to start {} again"),
    "STOPPING": (Phase.CHANGING, "supervisord is stopping {}"),
    "STOPPED": (Phase.STOPPED, "{} was stopped in supervisord, or never started"),
    "EXITED": (Phase.FAILED, "{} has ended, and supervisord does not start it again"),
    "FATAL": (Phase.FAILED, "supervisord has given up starting {}"),
}
_RESTARTED = "supervisord-restarted.json"
_LOG_TIME = r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d+"
_LOG_LINE = (
    r"(?m)^(?P<at>\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d),\d+ \w+ "
    r"(?P<what>success|exited|stopped|gave up): {} "
    r"(?:\(exit status (?P<code>\d+)|\(terminated by (?P<signal>\w+))?"
)


class _Fault(ManagerError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Server:
    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def call(self, method: str, *arguments: Any, seconds: float) -> Any:
        from xml.parsers.expat import ExpatError
        from xmlrpc import client as xmlrpc

        who = f"supervisord at {without_login(self.url)}"
        login = {"auth": (self.username, self.password or "")} if self.username else {}
        try:
            answer = http.request(
                http.client_for(self.url),
                who,
                "POST",
                "/RPC2",
                seconds,
                content=xmlrpc.dumps(arguments, f"supervisor.{method}"),
                headers={"Content-Type": "text/xml"},
                **login,
            )
        except http.Denied as error:
            hint = "set `chown` and `chmod` under [unix_http_server] to let it in"
            raise ManagerError(f"{error}; {hint}", final=True) from None
        if answer.status == 401:
            hint = "give the target's `supervisor` the right username and password"
            raise ManagerError(f"{who} refuses the login; {hint}", final=True)
        try:
            # supervisord sends a log's control characters, which XML does not allow.
            return xmlrpc.loads(re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b"", answer.body))[0][0]
        except xmlrpc.Fault as fault:
            raise _Fault(fault.faultCode, f"{who} answered {fault.faultString}") from None
        except (ExpatError, xmlrpc.ResponseError, IndexError):
            raise ManagerError(f"{who} answered {answer.status}, and not in XML-RPC") from None


def find_config(folder: Path) -> Path | None:
    """The file that `supervisorctl` would read if it were run in the folder."""
    prefix = Path(shutil.which("supervisorctl") or sys.executable).parent.parent
    places = (
        prefix / "etc",
        prefix,
        folder,
        folder / "etc",
        Path("/etc"),
        Path("/etc/supervisor"),
    )
    return next((f for place in places if os.path.exists(f := place / "supervisord.conf")), None)  # noqa: PTH110


def server_in(config: Path | None) -> Server:
    default = "http://localhost:9001"
    if config is None:
        return Server(default)
    parser = configparser.RawConfigParser(inline_comment_prefixes=(";", "#"), strict=False)
    names = {"here": str(config.absolute().parent)} | {f"ENV_{k}": v for k, v in os.environ.items()}
    try:
        parser.read_string(config.read_text(encoding="utf-8"))
        section = parser["supervisorctl"]
        url, username, password = (
            section[key] % names if key in section else None
            for key in ("serverurl", "username", "password")
        )
    except (OSError, configparser.Error, KeyError, ValueError, TypeError) as error:
        # A parser's error quotes the line, which may hold the password.
        why = error.strerror if isinstance(error, OSError) else "no usable [supervisorctl] section"
        raise ManagerError(f"{config}: {why}; give the target's `supervisor` a url") from None
    if url and url.startswith("unix://"):
        url = f"unix://{config.absolute().parent / Path(url.removeprefix('unix://')).expanduser()}"
    return Server(url or default, username, password)


def name_of(info: dict[str, Any]) -> str:
    """As `supervisorctl status` prints it."""
    return str(info["name"] if info["name"] == info["group"] else f"{info['group']}:{info['name']}")


class Supervisord(Connection):
    subject = "program"
    config: LocalPath | None = None
    """supervisord's configuration file. By default it is found as `supervisorctl` finds it."""
    url: Annotated[str, Field(pattern=r"^(https?|unix)://\S+\Z")] | None = None
    """supervisord's address, in place of `config`."""
    username: str | None = None
    """The user to log in as."""
    password: str | None = Field(default=None, repr=False)
    """That user's password."""
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    """The folder from which the configuration file is looked for. The default is that of
    `lazarus.yaml`."""

    @cached_property
    def server(self) -> Server:
        found = Server(self.url) if self.url else server_in(self.config or find_config(self.cwd))
        return Server(found.url, self.username or found.username, self.password or found.password)

    def inventory(self) -> list[Found]:
        return [
            Found(name_of(i), running=i["statename"] == "RUNNING", pid=i["pid"], started=i["start"])
            for i in self._everything()
        ]

    def _everything(self) -> Any:
        return self.server.call("getAllProcessInfo", seconds=self.timeout.total_seconds())


class Supervisor(Supervisord, Manager):
    # `web`, or `group:web`. A star would make supervisord act on the whole group.
    program: Annotated[str, Field(pattern=r"^[^\s:*]+(:[^\s:*]+)?\Z")]
    """The name that `supervisorctl status` prints, such as `web` or `group:web`."""

    def identity(self, thing: str | None = None) -> tuple[object, ...]:
        return *super().identity(thing), self.url

    def describe(self) -> str:
        where = f" at {without_login(self.url)}" if self.url else ""
        return f"have supervisord{where} restart {self.program}"

    def state(self, state_dir: Path) -> State:
        return listings.state(self.server, self.program, self._runs, lambda: self._ask(state_dir))

    def _ask(self, state_dir: Path) -> State:
        info = self._call("getProcessInfo", self.program)
        if info["statename"] not in _PHASES:
            raise ManagerError(f"supervisord does not know the state of {self.program}")
        phase, detail = _PHASES[info["statename"]]
        uptime = timedelta(seconds=max(info["now"] - info["start"], 0)) if info["pid"] else None
        if phase is Phase.STOPPED or (uptime and uptime >= STABLE_AFTER):
            return State(
                phase, detail.format(self.program), uptime, local_pid(info["pid"], info["start"])
            )
        crashes, last = self._recent_crashes(info, state_dir)
        if info["statename"] == "EXITED" and info["now"] - info["stop"] < 2:
            # Even with `autorestart`, it is EXITED until supervisord's next round, a second later.
            phase, detail = Phase.CHANGING, "{} has just ended"
        if crashes >= CRASHES and phase is not Phase.FAILED and info["statename"] != "STOPPING":
            phase, detail = Phase.CRASH_LOOP, "{} keeps crashing, and supervisord keeps starting it"
        said = detail.format(self.program)
        if info["statename"] == "FATAL" and info["spawnerr"]:
            said = f"{said} ({info['spawnerr']})"
        return State(phase, said, uptime, local_pid(info["pid"], info["start"]), last)

    def restart(self, within: timedelta, state_dir: Path) -> str:
        # supervisord logs no stop of a program that is between two starts, so mark the place.
        times = re.findall(_LOG_TIME, self._own_log())
        note(state_dir / _RESTARTED, times[-1] if times else None)
        for method, wait, harmless in (
            ("stopProcess", True, {_NOT_RUNNING}),
            # Why a start failed is for the proof to tell.
            ("startProcess", False, {_ALREADY_STARTED, _SPAWN_ERROR}),
        ):
            try:
                self.server.call(method, self.program, wait, seconds=within.total_seconds())
            except _Fault as fault:
                if fault.code not in harmless:
                    raise
        return f"supervisord restarted {self.program}"

    def logs(self, lines: int = 20) -> str:
        tails = (
            self._call(f"tailProcess{stream}Log", self.program, 0, _TAIL)
            for stream in ("Stdout", "Stderr")
        )
        whole = (after_cut(text) if cut else text for text, _, cut in tails)
        return "\n".join(last_lines(text, lines) for text in whole if text.strip())

    def missing_permissions(self, with_usage: bool) -> list[str]:
        # Whoever may ask supervisord may also command it.
        self._call("getProcessInfo", self.program)
        return []

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self.server.call(method, *arguments, seconds=self.timeout.total_seconds())
        except _Fault as fault:
            if fault.code != _BAD_NAME:
                raise
            hint = "name it as `supervisorctl status` does"
            raise ManagerError(f"supervisord has no program {self.program}; {hint}") from None

    def _runs(self) -> dict[str, object]:
        return {name_of(i): i["start"] for i in self._everything() if i["statename"] == "RUNNING"}

    def _own_log(self) -> str:
        with suppress(_Fault):
            return str(self._call("readLog", -_TAIL, 0))
        return ""

    def _recent_crashes(self, info: dict[str, Any], state_dir: Path) -> tuple[int, Exit | None]:
        """Only supervisord's own log tells a crash from a restart, or names the signal."""
        log = self._own_log()
        if restarted := recall(state_dir / _RESTARTED):
            log = log.rpartition(restarted)[2]
        crashes, last = crashes_in(log, info["name"])
        if last is None and info["statename"] == "EXITED":
            last = Exit(info["exitstatus"])
        return crashes, last


def crashes_in(log: str, name: str) -> tuple[int, Exit | None]:
    """How often it lately ended after a good start, and how it last ended.

    Starts that fail at once are not counted, since supervisord soon gives those up by itself.
    """
    crashes: list[datetime] = []
    last, started, at = None, False, datetime.min  # noqa: DTZ901
    for line in re.finditer(_LOG_LINE.format(re.escape(name)), log):
        at = datetime.fromisoformat(line["at"])
        if line["what"] in ("stopped", "gave up"):
            crashes = []
            last = last if line["what"] == "gave up" else None
        elif line["what"] == "exited":
            last = Exit(int(line["code"]) if line["code"] else None, line["signal"])
            crashes += [at] * started
        started = line["what"] == "success"
    return sum(at - crash <= CRASHES_WITHIN for crash in crashes), last
