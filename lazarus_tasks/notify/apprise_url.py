"""Any service that Apprise knows."""

import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.words import PAGES, NoticeKind
from lazarus_tasks.notify.failure import Undelivered
from lazarus_tasks.notify.text import GAP, compose, defused, fit, link_of, one_line
from lazarus_tasks.settings.notifications import AppriseUrl

_TONES = {
    **dict.fromkeys(PAGES, NotifyType.FAILURE),
    **dict.fromkeys(
        (NoticeKind.GUARDED, NoticeKind.DEMOTED, NoticeKind.SYSTEM), NotifyType.WARNING
    ),
    **dict.fromkeys((NoticeKind.ALL_CLEAR, NoticeKind.HEALED), NotifyType.SUCCESS),
}


def send(channel: AppriseUrl, notice: Notice) -> None:
    asset = AppriseAsset(
        app_id="Lazarus", app_desc="Lazarus", http_redirects=False, async_mode=False
    )
    service = Apprise.instantiate(channel.url, asset=asset)
    assert service
    title = fit(one_line(notice.title), 250, _inert)
    body = compose("", notice.body, link_of(notice), service.body_maxlen, _inert)
    if not Apprise(service, asset=asset).notify(
        body or title,
        title,
        notify_type=_TONES.get(notice.kind, NotifyType.INFO),
        body_format=NotifyFormat.TEXT,
    ):
        raise Undelivered(
            f"{service.service_name} did not take it; `apprise -vv -b test URL` says why"
        )


def _inert(text: str) -> str:
    return re.sub(r"<(?=\w)|\](?=\()", rf"\g<0>{GAP}", defused(text))
