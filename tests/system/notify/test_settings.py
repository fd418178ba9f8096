import subprocess
import sys

import pytest

from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.notify.channels import active
from lazarus_tasks.settings.load import ConfigError, load
from tests.support import settings_from
from tests.system.notify.conftest import SECRET, notice

URL = f"http://127.0.0.1:1/{SECRET}"
EVERYTHING = set(NoticeKind)
SCRIPT_TOOL = """
notifications:
  slack: {webhook_url: "${HOOK}", channel: "#ops", on_success: false}
  discord: {webhook_url: "${HOOK}", on_failure: false}
  email:
    smtp_host: ${MAIL}
    smtp_port: ${MAIL_PORT}
    from_addr: Lazarus <lazarus@example.com>
    to_addrs: [ops@example.com]
  webhook: {url: "${HOOK}", method: put, headers: {X-Key: 7}}
  github_issues: {repo: "${REPO}", on_failure: true}
"""


@pytest.mark.parametrize(
    "value, names", [(None, ["log"]), ("", ["log"]), (URL + "\n", ["log", "webhook"])]
)
def test_the_shipped_webhook_is_on_once_its_variable_is_set(monkeypatch, value, names):
    monkeypatch.delenv("LAZARUS_WEBHOOK_URL", raising=False)
    if value is not None:
        monkeypatch.setenv("LAZARUS_WEBHOOK_URL", value)
    channels = active(load(None))
    assert list(channels) == names
    assert [name for name, each in channels.items() if each.reaches_person] == names[1:]
    assert SECRET not in repr(channels)


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "slack", "url": None},
        {"type": "slack", "url": "https://chat.example/${NEVER_SET}"},
        {"type": "apprise", "url": "${NEVER_SET}"},
        {"type": "discord", "url": URL, "enabled": False},
        {"type": "github_issues", "repo": "o/r", "token": "t", "apiUrl": "${NEVER_SET}"},
    ],
)
def test_a_channel_that_is_off(configured, keys):
    assert active(configured(keys)) == {}


def test_everything_can_be_turned_off(tmp_path):
    assert active(settings_from(tmp_path, "notifications: {enabled: false}")) == {}


def test_the_script_tools_keys_are_channels(tmp_path, monkeypatch):
    for name in ("HOOK", "MAIL", "MAIL_PORT", "REPO", "LAZARUS_WEBHOOK_URL"):
        monkeypatch.delenv(name, raising=False)
    assert list(active(settings_from(tmp_path, SCRIPT_TOOL))) == ["log"]
    for name, value in {"HOOK": URL, "MAIL": "localhost", "REPO": "o/r"}.items():
        monkeypatch.setenv(name, value)
    channels = active(settings_from(tmp_path, SCRIPT_TOOL))
    assert list(channels) == ["slack", "discord", "email", "webhook", "github_issues", "log"]
    for success, silent in [(True, "slack"), (False, "discord")]:
        result = notice("healing_complete", data={"success": success})
        assert [name for name, each in channels.items() if not each.wants(result)] == [silent]


def test_a_name_does_not_depend_on_which_channels_are_on(configured):
    off, on = {"type": "slack", "url": ""}, {"type": "slack", "url": URL}
    assert list(active(configured(off, on, on | {"name": "slack-2"}))) == ["slack-3", "slack-2"]


@pytest.mark.parametrize(
    "keys, kinds",
    [
        ({"type": "log"}, EVERYTHING),
        ({}, EVERYTHING - {"healed"}),
        ({"events": "healed"}, {"healed"}),
        ({"events": ["EMERGENCY"]}, {"emergency", "all_clear", "system"}),
        ({"events": ["manualRequired"]}, {"approval_required", "escalated", "all_clear", "system"}),
    ],
)
def test_what_a_channel_wants(channel, keys, kinds):
    chosen = channel(**keys) if "type" in keys else channel("webhook", url=URL, **keys)
    assert {kind for kind in NoticeKind if chosen.wants(notice(kind))} == kinds


@pytest.mark.parametrize(
    "entry, said",
    [
        ("slack", ": needs a type"),
        ("{type: slak}", ".type: slak is no channel; did you mean slack?"),
        ("{type: slack, webhook_url: chat}", ".webhook_url: must be an address"),
        ("{type: github_issues}", ".repo: is required"),
        ("{type: log, evnts: []}", ".evnts: unknown key; did you mean events?"),
        ("{type: log, events: []}", ".events: needs at least one"),
        ("{type: log, events: [emergancy]}", ".events.0: emergancy is no event; did you mean"),
        ("{type: log, level: loud}", ".level: 'loud' is not known"),
        ("{type: log, name: first}", ".name: another channel is called first"),
        ("{type: slack, url: '', level: error}", ".level: is only for"),
        (f"{{type: slack, url: 'chat.example/{SECRET}'}}", ".url: must be an address"),
        (f"{{type: apprise, url: 'nope://{SECRET}'}}", ".url: Apprise cannot use"),
        (f'{{type: webhook, url: "", headers: {{A: "{SECRET}\\nB: c"}}}}', ".headers.A: must be"),
        ("{type: github_issues, repo: lazarus}", ".repo: must be written as owner/name"),
        ("{type: email, smtpHost: h, fromAddr: a@b, toAddrs: ops}", ".toAddrs.0: must be an"),
    ],
)
def test_a_mistake_names_its_line_and_key_but_no_secret(tmp_path, entry, said):
    text = f"notifications:\n  channels:\n  - {{type: log, name: first}}\n  - {entry}\n"
    with pytest.raises(ConfigError) as caught:
        settings_from(tmp_path, text)
    assert f"lazarus.yaml:4: notifications.channels.1{said}" in str(caught.value)
    assert SECRET not in str(caught.value)


def test_importing_loads_no_channels_library():
    code = "import sys, lazarus_tasks.notify.channels; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "apprise", "smtplib", "requests"} & set(loaded)
