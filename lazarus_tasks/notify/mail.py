"""Plain-text email over SMTP."""

import logging
import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import format_datetime
from hashlib import sha256

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.failure import MAIL_TIMEOUT, Undelivered
from lazarus_tasks.notify.text import GAP, compose, fit, link_of, one_line
from lazarus_tasks.settings.notifications import Email, is_set

logger = logging.getLogger(__name__)
LIMIT = 32_000
IMPLICIT_TLS_PORT = 465
_GOODBYE = 2.0
_Refusals = dict[str, tuple[int, bytes]]


def send(channel: Email, notice: Notice) -> None:
    try:
        refused = _submit(channel, _message(channel, notice))
    except smtplib.SMTPAuthenticationError:
        raise Undelivered("the server refused the login; check username and password") from None
    except smtplib.SMTPRecipientsRefused as error:
        if _put_off(error.recipients):
            raise Undelivered("the server put the mail off; it may take a later try") from None
        raise Undelivered("the server refused every recipient; check toAddrs") from None
    except smtplib.SMTPNotSupportedError as error:
        raise Undelivered(f"{error} Check smtpPort, useTls and username.") from None
    except smtplib.SMTPResponseException as error:
        said = error.smtp_error
        reason = one_line(said.decode(errors="replace") if isinstance(said, bytes) else said)
        raise Undelivered(f"the server answered {error.smtp_code} {reason[:200]}") from None
    except OSError as error:
        raise Undelivered(f"cannot send ({error}); check smtpHost, smtpPort and useTls") from None
    later = _put_off(refused)
    if never := [address for address in refused if address not in later]:
        logger.warning("%s: the server refused %s; check toAddrs", channel.name, ", ".join(never))
    if later:
        raise Undelivered(f"the server put off {', '.join(later)}", recipients=later)


def _put_off(refused: _Refusals) -> list[str]:
    """A code in the 400s asks for another try, as greylisting does."""
    return [address for address, (code, _) in refused.items() if 400 <= code < 500]


def _submit(channel: Email, message: EmailMessage) -> _Refusals:
    host, port = channel.smtp_host, channel.smtp_port
    implicit = channel.use_tls and port == IMPLICIT_TLS_PORT
    server = (
        smtplib.SMTP_SSL(host, port, timeout=MAIL_TIMEOUT, context=ssl.create_default_context())
        if implicit
        else smtplib.SMTP(host, port, timeout=MAIL_TIMEOUT)
    )
    with closing(server):
        if channel.use_tls and not implicit:
            server.starttls(context=ssl.create_default_context())
        if is_set(channel.username):
            server.login(channel.username, channel.password)
        refused = server.send_message(message)
        with suppress(OSError):
            if server.sock:
                server.sock.settimeout(_GOODBYE)
            server.quit()
    return refused


def _message(channel: Email, notice: Notice) -> EmailMessage:
    message = EmailMessage()
    # The library would decode an encoded word, and one can hold a line break.
    title = re.sub(r"=(?=\?)", f"={GAP}", fit(notice.title, 200, one_line))
    message["Subject"] = f"[Lazarus] {title}"
    message["From"] = channel.from_addr
    message["To"] = ", ".join(filter(is_set, channel.to_addrs))
    message["Date"] = format_datetime(notice.at)
    message["Message-ID"] = _message_id(notice.id)
    message["Auto-Submitted"] = "auto-generated"
    if notice.incident_id:
        message["References"] = _message_id(f"incident {notice.incident_id}")
    text = compose(fit(notice.title, 500, one_line), notice.body, link_of(notice), LIMIT)
    message.set_content(text, cte="quoted-printable")
    return message


def _message_id(of: str) -> str:
    return f"<{sha256(of.encode()).hexdigest()[:32]}@lazarus.invalid>"
