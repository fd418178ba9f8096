import asyncio
import ssl
import subprocess
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from lazarus_tasks.notify import channels, mail
from lazarus_tasks.notify.channels import Undelivered, deliver
from tests.support import free_port, tool
from tests.system.notify.conftest import LINK, MARKUP, SECRET, notice

pytestmark = pytest.mark.filterwarnings(
    "ignore:Session.login_data", "ignore:Requiring AUTH", "ignore:'imghdr'"
)


class Inbox(list):
    greylisted, scans_for = (), 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 no such user"
        if address in self.greylisted:
            return "450 try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(
            (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
        )
        await asyncio.sleep(self.scans_for)
        return "250 OK"


@pytest.fixture
def smtp():
    """Starts a server, and returns its inbox and the keys of a channel to it."""
    started = []

    def start(**options):
        inbox, port = Inbox(), free_port()
        started.append(Controller(inbox, "127.0.0.1", port, ready_timeout=60, **options))
        started[-1].start()
        keys = {"smtpHost": "127.0.0.1", "smtpPort": port, "fromAddr": "lazarus@example.com"}
        return inbox, keys | {"toAddrs": "a@example.com, b@example.com"}

    yield start
    for controller in started:
        controller.stop()


@pytest.fixture
def tls(tmp_path, monkeypatch):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    argv = [tool("openssl", on_path=True), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run([*argv, "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context


@pytest.mark.parametrize(
    "title", ["down\r\nBcc: c@example.com", "=?utf-8?q?down=0D=0ABcc:_c@example.com?=", MARKUP]
)
def test_a_report_adds_no_header_and_no_markup(smtp, channel, title):
    inbox, keys = smtp()
    deliver(channel("email", **keys, useTls=False), notice(title=title, body="é\n.\n" * 50_000))
    [(recipients, message)] = inbox
    assert recipients == ["a@example.com", "b@example.com"]
    assert message["Subject"].startswith("[Lazarus] ") and "\n" not in message["Subject"]
    assert "Bcc" not in message and message.get_content_type() == "text/plain"
    content = message.get_content().replace("\r\n", "\n").rstrip()
    assert content.endswith(LINK) and "é\n.\né" in content and len(content) <= mail.LIMIT


def test_login_over_starttls(smtp, channel, tls, monkeypatch):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == SECRET.encode(), handled=False)

    inbox, keys = smtp(tls_context=tls, auth_required=True, authenticator=check)
    right = channel("email", **keys, username="u", password=SECRET)
    deliver(right, notice())
    with pytest.raises(Undelivered, match="check username and password"):
        deliver(channel("email", **keys, username="u", password="wrong"), notice())
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Undelivered, match="certificate verify failed"):
        deliver(right, notice())
    assert len(inbox) == 1


def test_tls_from_the_start(smtp, channel, tls, monkeypatch):
    inbox, keys = smtp(ssl_context=tls)
    monkeypatch.setattr(mail, "IMPLICIT_TLS_PORT", keys["smtpPort"])
    deliver(channel("email", **keys), notice())
    assert len(inbox) == 1


def test_nothing_is_sent_in_the_clear_unless_asked(smtp, channel):
    inbox, keys = smtp()
    with pytest.raises(Undelivered, match=r"STARTTLS.*useTls"):
        deliver(channel("email", **keys), notice())
    assert not inbox


def test_one_recipient_is_enough(smtp, channel, caplog):
    inbox, keys = smtp()
    keys |= {"useTls": False, "toAddrs": ["gone@example.com", "a@example.com"]}
    deliver(channel("email", **keys), notice())
    assert inbox[0][0] == ["a@example.com"] and "refused gone@example.com" in caplog.text
    with pytest.raises(Undelivered, match="every recipient"):
        deliver(channel("email", **keys | {"toAddrs": "gone@example.com"}), notice())


def test_a_recipient_that_is_put_off_is_named_for_another_try(smtp, channel):
    inbox, keys = smtp()
    inbox.greylisted = ["b@example.com"]
    both = channel("email", **keys, useTls=False)
    with pytest.raises(Undelivered, match="put off b@") as caught:
        deliver(both, notice())
    rest = channels.only_to(both, caught.value.recipients)
    with pytest.raises(Undelivered, match="later try"):
        deliver(rest, notice())
    inbox.greylisted = []
    deliver(rest, notice())
    assert [recipients for recipients, _ in inbox] == [["a@example.com"], ["b@example.com"]]


def test_a_server_that_scans_before_it_answers_is_waited_for(smtp, channel):
    inbox, keys = smtp()
    inbox.scans_for = channels.TIMEOUT + 1
    deliver(channel("email", **keys, useTls=False), notice())
    assert len(inbox) == 1


def test_a_mailto_url(smtp, channel):
    inbox, keys = smtp()
    url = f"mailto://127.0.0.1:{keys['smtpPort']}?from=l@example.com&to=a@example.com"
    deliver(channel("email", url=url), notice(body=MARKUP))
    [(recipients, message)] = inbox
    assert recipients == ["a@example.com"] and "<img" not in message.get_body().get_content()
