"""Slack and Discord, by their incoming webhooks."""

import re
from html import escape

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.http import request
from lazarus_tasks.notify.text import (
    code_block,
    compose,
    defused,
    fit,
    link_of,
    markdown_line,
    one_line,
)
from lazarus_tasks.settings.notifications import Discord, Slack, is_set

# Slack splits a longer message into several.
SLACK_LIMIT = 4000
DISCORD_LIMIT = 2000
_SUPPRESS_EMBEDS = 4


def send_to_slack(channel: Slack, notice: Notice) -> None:
    title = fit(one_line(notice.title), 300, _slack_text) + _outage(notice)
    link = escape(link_of(notice), quote=False)
    message = {
        "text": compose(title, notice.body, link, SLACK_LIMIT, _slack_text),
        "mrkdwn": False,
        # A preview would have Slack fetch addresses that a report chose.
        "unfurl_links": False,
        "unfurl_media": False,
    }
    if is_set(channel.channel):
        message["channel"] = channel.channel
    answer = request("POST", channel.url, message)
    if not answer.ok:
        is_code = re.fullmatch("[a-z_]{1,40}", answer.text) and answer.text not in channel.url
        raise answer.refusal(answer.text if is_code else "")


def send_to_discord(channel: Discord, notice: Notice) -> None:
    title = fit(notice.title, 300, markdown_line)
    head, link = (title and f"**{title}**") + _outage(notice), link_of(notice)
    message = {
        "content": compose(head, notice.body, link and f"<{link}>", DISCORD_LIMIT, code_block),
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS,
    }
    # Unless told to wait, Discord reports success for a message that it then fails to save.
    answer = request("POST", channel.url, message, query={"wait": "true"})
    if not answer.ok:
        raise answer.refusal()


def _outage(notice: Notice) -> str:
    """An incoming webhook has no threads, so a search for this id is what gathers an outage."""
    return f"\nOutage {outage}" if (outage := notice.data.get("outageId")) else ""


def _slack_text(text: str) -> str:
    return escape(defused(text), quote=False)
