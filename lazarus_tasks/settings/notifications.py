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
    """The type of channel, which decides what other keys it takes."""
    name: Annotated[str, _shaped(r"[\w -]{1,60}", "must be up to 60 letters, digits, - or _")] = ""
    """What messages call the channel. By default it is its type, then `slack-2` and so on."""
    enabled: bool = True
    """`false` turns the channel off."""
    events: Annotated[frozenset[NoticeKind], BeforeValidator(_kinds)] | None = None
    """The notices that it gets; `manual_required` stands for `approval_required` and `escalated`.
    By default a pager gets only pages, the log gets everything, and other channels get all but
    `healed`."""
    level: SeverityName | None = None
    """Only for `type: log`: the level at which notices are logged. The default is INFO."""
    on_success: bool = True
    """`false` leaves out script repairs that succeeded."""
    on_failure: bool = True
    """`false` leaves out script repairs that failed."""
    match: Route | None = None
    """The channel gets only the notices that fit every key given here."""
    fallback: bool = False
    """The channel gets only the notices that no channel with a `match` has taken."""
    unanswered_for: Interval | None = None
    """The channel gets only pages, and only once nobody has answered for this long."""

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
    """The address that gets each notice as JSON."""
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict, repr=False)
    """Headers to send."""
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "GET"], BeforeValidator(lambda name: str(name).upper())
    ] = "POST"
    """The request's method. With GET, the fields are sent as query parameters."""


class Slack(Channel):
    url: _Url = Field(repr=False)
    """The address of an incoming webhook. `webhook_url` is another name for this key."""
    channel: str = ""
    """The Slack channel, if it is not the webhook's own."""


class Discord(Channel):
    url: _Url = Field(repr=False)
    """The address of a webhook. `webhook_url` is another name for this key."""


class Email(Channel):
    destination = ("smtp_host", "from_addr", "to_addrs")

    smtp_host: Annotated[
        str, _shaped(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*", "must be a host's name alone")
    ]
    """The mail server. In place of all these keys you may give a `mailto://` `url` for Apprise."""
    smtp_port: Annotated[int, Field(ge=1, le=65_535)] = 587
    """The mail server's port."""
    username: str = ""
    """The user to log in as."""
    password: str = Field("", repr=False)
    """That user's password."""
    from_addr: _Address
    """The sender's address."""
    to_addrs: Annotated[list[_Address], BeforeValidator(_addresses), Field(min_length=1)]
    """The recipients, as a list or separated by commas."""
    use_tls: bool = True
    """Whether to use STARTTLS, or TLS from the start on port 465."""


class GitHubIssues(Channel):
    destination = ("repo",)

    repo: Annotated[str, _shaped(r"\w[\w.-]*/[\w.-]+", "must be written as owner/name")]
    """The repository, as `owner/name`."""
    token: _HeaderValue = Field("", repr=False)
    """A token that can read and write issues. Without one, Lazarus runs `gh api`."""
    api_url: _Url = ""
    """For GitHub Enterprise, `https://HOST/api/v3`."""
    labels: Names = Field(default_factory=lambda: ["lazarus", "auto-heal"])
    """The labels of each new issue."""
    assignees: Names = Field(default_factory=list)
    """The people to whom each new issue is assigned."""

    @property
    def on(self) -> bool:
        # Falling back to github.com would hand it a token that was meant for another server.
        return super().on and not _UNSET.search(self.api_url)


class AppriseUrl(Channel):
    url: Annotated[str, AfterValidator(_known_to_apprise)] = Field(repr=False)
    """The address of any service that Apprise knows."""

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
    """The key of an Events API v2 integration."""
    api_url: _Url = "https://events.pagerduty.com"
    """For an account in the EU, use `https://events.eu.pagerduty.com`."""


class Opsgenie(_Pager):
    destination = ("api_key",)

    api_key: _HeaderValue = Field(repr=False)
    """The key of an API integration."""
    api_url: _Url = "https://api.opsgenie.com"
    """For an account in the EU, use `https://api.eu.opsgenie.com`."""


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
    """`false` turns every channel off."""
    digest_every: Interval = timedelta(hours=1)
    """How often the errors that paged nobody are summed up in one notice."""
    channels: list[Annotated[Channel, PlainValidator(_of_its_type)]] = Field(default_factory=list)
    """Your list replaces the default one, which logs every notice and sends pages to
    `LAZARUS_WEBHOOK_URL` if that is set."""
    slack: _Keyed = None
    """The keys of one more channel, of type `slack`."""
    discord: _Keyed = None
    """The keys of one more channel, of type `discord`."""
    email: _Keyed = None
    """The keys of one more channel, of type `email`."""
    webhook: _Keyed = None
    """The keys of one more channel, of type `webhook`."""
    github_issues: _Keyed = None
    """The keys of one more channel, of type `github_issues`."""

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
