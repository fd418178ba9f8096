"""Any service that Apprise knows."""

import re

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import convert_between

from lazarus_tasks.model.enums import PAGES, NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.failure import Undelivered
from lazarus_tasks.notify.text import GAP, compose, defused, fit, link_of, one_line, size
from lazarus_tasks.settings.notifications import AppriseUrl

_LONGEST = 32_000
_WARNINGS = (NoticeKind.GUARDED, NoticeKind.DEMOTED, NoticeKind.SYSTEM)
_TONES = {
    **dict.fromkeys(PAGES, NotifyType.FAILURE),
    **dict.fromkeys(_WARNINGS, NotifyType.WARNING),
    **dict.fromkeys((NoticeKind.ALL_CLEAR, NoticeKind.HEALED), NotifyType.SUCCESS),
}


def send(channel: AppriseUrl, notice: Notice) -> None:
    # With a time limit of its own, Apprise would send from a thread whose log is not filtered.
    asset = AppriseAsset(
        app_id="Lazarus", http_redirects=False, async_mode=False, service_timeout=0
    )
    service = Apprise.instantiate(channel.url, asset=asset)
    assert service, "the URL was checked when the configuration was loaded"
    title, body = _shaped_for(service, notice)
    tone = _TONES.get(notice.kind, NotifyType.INFO)
    if not Apprise(service, asset=asset).notify(body, title, tone, body_format=NotifyFormat.TEXT):
        raise Undelivered(
            f"{service.service_name} did not take it; `apprise -vv -b test URL` says why"
        )


def _shaped_for(service: NotifyBase, notice: Notice) -> tuple[str, str]:
    """Apprise's own truncation would cut the end, where the link is."""
    limit, link = min(service.body_maxlen, _LONGEST), link_of(notice)
    body_format = service.resolve_format(NotifyFormat.TEXT)
    headline = one_line(notice.title) or notice.kind.value
    text, title = notice.body or headline, ""
    if service.title_maxlen > 0 and not service.overflow_amalgamate_title:
        title = fit(headline, min(service.title_maxlen, 250), _inert)
    else:
        text = f"{fit(headline, 250)}\n{notice.body}"
    if lines := service.body_max_line_count:
        text = "\n".join(text.splitlines()[: max(lines - 1, 1)])
    # Escaping for HTML or Markdown makes the text grow, and some services end lines with CRLF.
    room = limit = limit - lines
    while True:
        body = compose("", text, link, room, _inert)
        sent = size(convert_between(NotifyFormat.TEXT, body_format, body))  # type: ignore[no-untyped-call]
        if sent <= limit:
            return title, body
        shorter = room * limit // sent
        room = max(shorter, size(link)) if room > size(link) else shorter


def _inert(text: str) -> str:
    """Some services read links and tags even in what Apprise takes for plain text."""
    return re.sub(r"<(?=[\w/])|\](?=\()", rf"\g<0>{GAP}", defused(text))
