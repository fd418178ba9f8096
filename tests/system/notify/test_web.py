import json
import logging
import re
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lazarus_tasks.notify import channels, text
from lazarus_tasks.notify.channels import Undelivered, deliver, tell
from tests.support import free_port
from tests.system.notify.conftest import LINK, MARKUP, SECRET, notice

MENTION = re.compile(r"@(everyone|here|octocat|123)|<[!@#][\w&]")
WEB = ["webhook", "slack", "discord"]


def test_a_webhooks_body(server, channel):
    hook = channel("webhook", url=server.url, headers={"Authorization": "Bearer k"})
    deliver(hook, notice("approval_required", action_id="A1", data={"count": 3}))
    [request] = server.requests
    assert (request.method, request.headers["Authorization"]) == ("POST", "Bearer k")
    assert request.json == {
        "event": "manual_required",
        "kind": "approval_required",
        "id": "N1",
        "at": "2026-01-05T12:00:00Z",
        "title": "checkout is down",
        "body": "3 restarts failed",
        "incidentId": "I1",
        "actionId": "A1",
        "link": LINK,
        "data": {"count": 3},
    }


def test_a_script_repair_has_the_script_tools_body(server, channel):
    data = {"success": True, "script": {"name": "a"}, "result": {}, "execution": {}, "attempts": []}
    for method in ("PUT", "GET"):
        hook = channel("webhook", url=f"{server.url}?key=1", method=method)
        deliver(hook, notice("healing_complete", data=data))
    put, get = server.requests
    assert (put.method, put.json) == ("PUT", {"event": "healing_complete", **data})
    query = parse_qs(urlsplit(get.path).query)
    assert (query["key"], json.loads(query["script"][0])) == (["1"], {"name": "a"})


def test_slack_gets_text_and_no_mention(server, channel):
    deliver(channel("slack", url=server.url, channel="#ops"), notice(title=MARKUP, body=MARKUP))
    message = server.requests[0].json
    assert (message["channel"], message["mrkdwn"]) == ("#ops", False)
    assert "&lt;img src=x&gt;" in message["text"]
    assert not MENTION.search(message["text"]) and "<" not in message["text"]


def test_discord_gets_text_and_no_mention(server, channel):
    deliver(channel("discord", url=server.url), notice(title=MARKUP, body=MARKUP))
    message = server.requests[0].json
    assert message["allowed_mentions"] == {"parse": []}
    assert not MENTION.search(message["content"])
    assert message["content"].count("```") == 2
    tags = re.findall(r"<(\w+)", MarkdownIt().render(message["content"]))
    assert tags == ["p", "strong", "pre", "code", "p", "a"]


@pytest.mark.parametrize("filler", ["x", "&", "😀", "`", " @a"])
@pytest.mark.parametrize(
    "type, key, limit, ending",
    [("slack", "text", 4000, LINK.replace("&", "&amp;")), ("discord", "content", 2000, f"{LINK}>")],
)
def test_the_link_survives_the_limit(server, channel, filler, type, key, limit, ending):
    deliver(channel(type, url=server.url), notice(title=filler * 9000, body=filler * 90_000))
    sent = server.requests[0].json[key]
    assert limit - 10 < len(sent.encode("utf-16-le")) // 2 <= limit
    assert sent.endswith(ending)


@settings(derandomize=True, deadline=None)
@given(st.text("`@<!a\n\r😀\x00", max_size=80), st.integers(0, 60))
def test_a_cut_code_block_still_closes(words, limit):
    block = text.fit(words, limit, text.code_block)
    assert text.size(block) <= limit
    assert [token.type for token in MarkdownIt().parse(block)] == (["fence"] if block else [])
    assert not block or block.endswith("\n```")


@pytest.mark.parametrize(
    "status, headers, body, wait, said",
    [
        (429, {"Retry-After": "7"}, "", 7, "429 Too Many Requests"),
        (429, {}, {"retry_after": 1.5}, 1.5, "later try"),
        (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0, "503"),
        (503, {"Retry-After": "99999999"}, "", 3600, "503"),
        (503, {"Retry-After": "soon"}, "", None, "503"),
        (404, {}, f"Cannot POST /{SECRET}", None, "check its address"),
        (404, {}, "channel_not_found", None, "404 channel_not_found"),
    ],
)
def test_a_refusal(server, channel, status, headers, body, wait, said):
    server.answer = lambda _: (status, headers, body)
    with pytest.raises(Undelivered, match=f"^slack: .*{said}") as caught:
        deliver(channel("slack", url=server.url), notice())
    assert caught.value.retry_after == wait
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("type", [*WEB, "apprise"])
def test_no_redirect_is_followed_and_no_address_logged(server, channel, caplog, type):
    server.answer = lambda _: (307, {"Location": "/elsewhere"}, "")
    url = server.url.replace("http", "json") if type == "apprise" else server.url
    chosen = channel(type, url=url)
    with caplog.at_level(logging.DEBUG), pytest.raises(Undelivered) as caught:
        deliver(chosen, notice())
    assert len(server.requests) == 1
    assert SECRET not in caplog.text + str(caught.value)


def test_a_silent_channel_is_given_up_on(server, channel, monkeypatch):
    release = threading.Event()
    server.answer = lambda _: release.wait(60) and (200, {}, "")
    monkeypatch.setattr(channels, "TIMEOUT", 0.2)
    with pytest.raises(Undelivered, match=r"no answer within 0\.2s"):
        deliver(channel("webhook", url=server.url), notice())
    release.set()


def test_tell_goes_on_past_a_dead_channel(server, configured):
    chosen = configured(
        {"type": "slack", "name": "dead", "url": f"http://127.0.0.1:{free_port()}/{SECRET}"},
        {"type": "discord", "url": server.url, "events": ["healed"]},
        {"type": "webhook", "url": server.url},
    )
    [failure] = tell(chosen, notice())
    assert failure.startswith("dead: cannot connect") and SECRET not in failure
    assert [request.json["id"] for request in server.requests] == ["N1"]


def test_the_log_gets_one_line(channel, caplog):
    deliver(channel("log", level="warn"), notice(body=MARKUP))
    [record] = caplog.records
    assert (record.levelname, record.facts["incidentId"]) == ("WARNING", "I1")
    assert record.message.startswith("escalated: checkout is down | ")
    assert record.message.isprintable()


@pytest.mark.parametrize("body_format", ["text", "html", "markdown"])
def test_apprise_keeps_the_limit_and_the_link(server, channel, body_format):
    url = f"json://{server.host}/?format={body_format}&overflow=truncate"
    deliver(channel("apprise", url=url), notice(title=MARKUP, body=MARKUP * 500))
    sent = server.requests[0].json
    assert sent["type"] == "failure"
    assert 25_000 < len(sent["message"]) <= 32_768
    assert sent["message"].replace("\\", "").replace("&amp;", "&").endswith(LINK)
    for part in (sent["title"], sent["message"]):
        assert not MENTION.search(part) and "<img" not in part and "](" not in part


def test_apprise_counts_the_title_where_the_service_does(server, channel, monkeypatch):
    from apprise.plugins.discord import NotifyDiscord

    monkeypatch.setattr(NotifyDiscord, "notify_url", server.url)
    url = f"discord://{'1' * 18}/{'t' * 64}"
    deliver(channel("apprise", url=url), notice(body=MARKUP * 500))
    [request] = server.requests
    content = request.json["content"]
    assert content.startswith("checkout is down") and content.endswith(LINK)
    assert len(content) <= 2000 and not MENTION.search(content)
