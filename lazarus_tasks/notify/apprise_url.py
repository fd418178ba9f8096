"""Any service that Apprise knows."""

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import convert_between
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP, NotifyOpsgenie
from apprise.plugins.pagerduty import NotifyPagerDuty

from lazarus_tasks.model.enums import PAGES, NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify import pagers
from lazarus_tasks.notify.failure import Undelivered
from lazarus_tasks.notify.text import compose, fit, inert, link_of, one_line, size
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
    if isinstance(service, NotifyPagerDuty):
        service.dedup = pagers.key_of(notice)
        service.action = "resolve" if pagers.is_over(notice) else "trigger"
        _notify(service, asset, notice, pagers.SUMMARY_LIMIT)
    elif isinstance(service, NotifyOpsgenie):
        service.alias, service.action = pagers.key_of(notice), "new"
        if not pagers.is_over(notice):
            _notify(service, asset, notice, pagers.DETAILS_LIMIT)
        # Apprise closes only the alerts that it remembers, and it remembers none between sends.
        alerts = OPSGENIE_API_LOOKUP[str(service.region_name)]
        pagers.follow_up_in_opsgenie(alerts, service.apikey, notice)
    else:
        _notify(service, asset, notice, _LONGEST)


def _notify(service: NotifyBase, asset: AppriseAsset, notice: Notice, longest: int) -> None:
    title, body = _shaped_for(service, notice, longest)
    tone = _TONES.get(notice.kind, NotifyType.INFO)
    if not Apprise(service, asset=asset).notify(body, title, tone, body_format=NotifyFormat.TEXT):
        raise Undelivered(
            f"{service.service_name} did not take it; `apprise -vv -b test URL` says why"
        )


def _shaped_for(service: NotifyBase, notice: Notice, longest: int) -> tuple[str, str]:
    """Apprise's own truncation would cut the end, where the link is."""
    limit, link = min(service.body_maxlen, longest), link_of(notice)
    body_format = service.resolve_format(NotifyFormat.TEXT)
    headline = one_line(notice.title) or notice.kind.value
    text, title = notice.body or headline, ""
    if service.title_maxlen > 0 and not service.overflow_amalgamate_title:
        title = fit(headline, min(service.title_maxlen, 250), inert)
    else:
        text = f"{fit(headline, 250)}\n{notice.body}"
    if lines := service.body_max_line_count:
        text = "\n".join(text.splitlines()[: max(lines - 1, 1)])
    # Escaping for HTML or Markdown makes the text grow, and some services end lines with CRLF.
    room = limit = limit - lines
    while True:
        body = compose("", text, link, room, inert)
        sent = size(convert_between(NotifyFormat.TEXT, body_format, body))  # type: ignore[no-untyped-call]
        if sent <= limit:
            return title, body
        shorter = room * limit // sent
        room = max(shorter, size(link)) if room > size(link) else shorter
