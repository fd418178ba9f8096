"""Where people are told, and of what."""

import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from lazarus_tasks.model.enums import PAGES, NoticeKind, squash
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.settings.base import (
    Interval,
    Names,
    Section,
    SeverityName,
    listed,
    mistake,
    nearest,
)
from lazarus_tasks.settings.scope import Route

MANUAL_REQUIRED = frozenset({NoticeKind.APPROVAL_REQUIRED, NoticeKind.ESCALATED})
_EVENTS = {kind.value: frozenset({kind}) for kind in NoticeKind} | {
    "manual_required": MANUAL_REQUIRED
}
_UNSET = re.compile(r"\$\{\w+\}")
_NO_URL = "must be an address that starts with http:// or https://; others need `type: apprise`"
_MAILBOX = r"[^\s@<>,]+@[^\s@<>,]+"


def is_set(value: str) -> bool:
    return bool(value) and not _UNSET.search(value)


def _shaped(pattern: str, problem: str) -> AfterValidator:
    """The message leaves the value out, since it may be a secret."""

    def check(value: str) -> str:
        # A secret read from a file often ends in a newline.
        value = value.strip()
        if is_set(value) and not re.fullmatch(pattern, value):
            raise ValueError(problem)
        return value

    return AfterValidator(check)


def _kinds(names: Any) -> frozenset[NoticeKind]:
    names = names if isinstance(names, list) else [names]
    if not names:
        raise ValueError("needs at least one event; leave it out to get the usual ones")
    known = {squash(name): kinds for name, kinds in _EVENTS.items()}
    for index, name in enumerate(map(str, names)):
        if squash(name) not in known:
            raise mistake(f"{name} is no event; {nearest(name, list(_EVENTS))}", index)
    return frozenset().union(*(known[squash(str(name))] for name in names))


def _known_to_apprise(url: str) -> str:
    if is_set(url := url.strip()):
        from apprise import Apprise

        if not Apprise.instantiate(url):
            raise ValueError(
                "Apprise cannot use this URL; see its documentation for the service's form, "
                "or use `type: webhook` for a plain http(s) address"
            )
    return url


def _addresses(value: object) -> object:
    """One variable may hold several, separated by commas."""
    return value.split(",") if isinstance(value, str) else listed(value)


_Url = Annotated[
    str,
    _shaped(
        r"https?://([^\s/@]*@)?(\[[\da-fA-F:.]+\]|[^\s/:@?#\[\]]+)(:\d{1,5})?([/?#]\S*)?",
        _NO_URL,
    ),
]
_Address = Annotated[
    str, _shaped(rf"{_MAILBOX}|[^<>\r\n]*<{_MAILBOX}>", "must be an address like ops@example.com")
]
_HeaderName = Annotated[str, _shaped(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "is not a header's name")]
_HeaderValue = Annotated[str, _shaped(r"[ -~]*", "must be one line of ASCII")]


def _check_url(url: object, key: str) -> None:
    """For a URL under another key, whose mistake must name that key and its line."""
    try:
        TypeAdapter(_Url).validate_python(url)
    except ValidationError:
        raise mistake(_NO_URL, key) from None


class Channel(Section):
    # The keys that say where notices go. While one of them is empty or unset, the channel is off.
    destination: ClassVar[tuple[str, ...]] = ("url",)
    reaches_person: ClassVar[bool] = True

    type: str
    name: Annotated[str, _shaped(r"[\w -]{1,60}", "must be up to 60 letters, digits, - or _")] = ""
    enabled: bool = True
    events: Annotated[frozenset[NoticeKind], BeforeValidator(_kinds)] | None = None
    level: SeverityName | None = None
    on_success: bool = True
    on_failure: bool = True
    match: Route | None = None
    # It gets only what no channel with a `match` has taken.
    fallback: bool = False
    # It gets only pages, and only once nobody has answered for this long.
    unanswered_for: Interval | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        needed, spelt = {squash(key) for key in cls.destination}, {}
        for written, item in value.items():
            name = squash(str(written))
            key = "url" if name == "webhookurl" and "url" in needed else written
            if item is None and squash(str(key)) in needed:
                item = ""
            if key != written and cls is not AppriseUrl:
                _check_url(item, str(written))
            if not (name == "smtpport" and _UNSET.search(str(item))):
                spelt[key] = item
        return spelt

    @property
    def on(self) -> bool:
        places = [getattr(self, key) for key in self.destination]
        return self.enabled and all(
            any(map(is_set, place if isinstance(place, list) else [place])) for place in places
        )

    @property
    def is_pager(self) -> bool:
        """Whether it keeps an alert open until it is told to resolve it."""
        return False

    @property
    def kinds(self) -> frozenset[NoticeKind]:
        if self.events is None and not self.is_pager:
            return frozenset(NoticeKind) - ({NoticeKind.HEALED} if self.reaches_person else set())
        events = self.events or PAGES
        # Whoever is woken must also hear that it is over, or that Lazarus cannot do its work.
        follow_ups = {NoticeKind.ALL_CLEAR, NoticeKind.SYSTEM} if events & PAGES else set()
        return events | follow_ups

    def wants(self, notice: Notice) -> bool:
        if notice.kind is NoticeKind.HEALING_COMPLETE and not (
            self.on_success if notice.data.get("success") else self.on_failure
        ):
            return False
        return notice.kind in self.kinds

    @model_validator(mode="after")
    def _level_is_for_the_log(self) -> Self:
        if self.level and self.reaches_person:
            raise mistake("is only for `type: log`; filter this channel with `events`", "level")
        return self

    @model_validator(mode="after")
    def _has_one_role(self) -> Self:
        if self.fallback and (self.match or self.unanswered_for):
            raise mistake("cannot be used with `match` or `unansweredFor`", "fallback")
        if self.unanswered_for and not (self.reaches_person and self.kinds & PAGES):
            raise mistake("is only for a channel that takes pages to a person", "unansweredFor")
        return self


class Log(Channel):
    destination = ()
    reaches_person = False


class Webhook(Channel):
    url: _Url = Field(repr=False)
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict, repr=False)
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "GET"], BeforeValidator(lambda name: str(name).upper())
    ] = "POST"


class Slack(Channel):
    url: _Url = Field(repr=False)
    channel: str = ""


class Discord(Channel):
    url: _Url = Field(repr=False)


class Email(Channel):
    destination = ("smtp_host", "from_addr", "to_addrs")

    smtp_host: Annotated[
        str, _shaped(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*", "must be a host's name alone")
    ]
    smtp_port: Annotated[int, Field(ge=1, le=65_535)] = 587
    username: str = ""
    password: str = Field("", repr=False)
    from_addr: _Address
    to_addrs: Annotated[list[_Address], BeforeValidator(_addresses), Field(min_length=1)]
    use_tls: bool = True


class GitHubIssues(Channel):
    destination = ("repo",)

    repo: Annotated[str, _shaped(r"\w[\w.-]*/[\w.-]+", "must be written as owner/name")]
    token: _HeaderValue = Field("", repr=False)
    api_url: _Url = ""
    labels: Names = Field(default_factory=lambda: ["lazarus", "auto-heal"])
    assignees: Names = Field(default_factory=list)

    @property
    def on(self) -> bool:
        # Falling back to github.com would hand it a token that was meant for another server.
        return super().on and not _UNSET.search(self.api_url)


class AppriseUrl(Channel):
    url: Annotated[str, AfterValidator(_known_to_apprise)] = Field(repr=False)

    @property
    def is_pager(self) -> bool:
        return self.url.lower().startswith(("pagerduty://", "opsgenie://"))


class _Pager(Channel):
    api_url: _Url

    @property
    def on(self) -> bool:
        return super().on and is_set(self.api_url)

    @property
    def is_pager(self) -> bool:
        return True


class PagerDuty(_Pager):
    destination = ("routing_key",)

    routing_key: _HeaderValue = Field(repr=False)
    api_url: _Url = "https://events.pagerduty.com"


class Opsgenie(_Pager):
    destination = ("api_key",)

    api_key: _HeaderValue = Field(repr=False)
    api_url: _Url = "https://api.opsgenie.com"


_TYPES: dict[str, type[Channel]] = {
    "log": Log,
    "webhook": Webhook,
    "slack": Slack,
    "discord": Discord,
    "email": Email,
    "github_issues": GitHubIssues,
    "pagerduty": PagerDuty,
    "opsgenie": Opsgenie,
    "apprise": AppriseUrl,
}


def _of_its_type(value: Any) -> Channel:
    if not isinstance(value, dict) or not value.get("type"):
        raise mistake(f"needs a type: one of {', '.join(_TYPES)}")
    written = str(value["type"])
    name = {squash(name): name for name in _TYPES}.get(squash(written))
    if name is None:
        raise mistake(f"{written} is no channel; {nearest(written, list(_TYPES))}", "type")
    model = AppriseUrl if name == "email" and "url" in value else _TYPES[name]
    return model.model_validate({**value, "type": name})


def _of_its_key(value: Any, info: ValidationInfo) -> Channel:
    if not isinstance(value, dict):
        raise mistake("must hold keys and values")
    return _of_its_type({**value, "type": info.field_name})


_Keyed = Annotated[Channel | None, PlainValidator(_of_its_key)]


class Notifications(Section):
    enabled: bool = True
    digest_every: Interval = timedelta(hours=1)
    channels: list[Annotated[Channel, PlainValidator(_of_its_type)]] = Field(default_factory=list)
    slack: _Keyed = None
    discord: _Keyed = None
    email: _Keyed = None
    webhook: _Keyed = None
    github_issues: _Keyed = None

    def declared(self) -> dict[str, Channel]:
        """Every channel by name. Those that are off count too, so a variable renames nothing."""
        keyed = (self.slack, self.discord, self.email, self.webhook, self.github_issues)
        channels = [*filter(None, keyed), *self.channels]
        taken, named = {channel.name for channel in channels}, {}
        for channel in channels:
            name, number = channel.name or channel.type, 1
            while not channel.name and name in taken:
                number += 1
                name = f"{channel.type}-{number}"
            taken.add(name)
            named[name] = channel.model_copy(update={"name": name})
        return named

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        places: list[tuple[tuple[str | int, ...], Channel]] = [
            ((key,), value) for key, value in self if isinstance(value, Channel)
        ]
        places += [(("channels", index), channel) for index, channel in enumerate(self.channels)]
        seen = set()
        for place, channel in places:
            if channel.name and channel.name in seen:
                raise mistake(
                    f"another channel is called {channel.name}; rename one", *place, "name"
                )
            seen.add(channel.name)
        return self
