"""Send a notice to a channel."""

import logging
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.failure import MAIL_TIMEOUT, TIMEOUT, Undelivered
from lazarus_tasks.notify.routing import active, recipients
from lazarus_tasks.settings import notifications
from lazarus_tasks.settings.notifications import Channel

if TYPE_CHECKING:
    from lazarus_tasks.settings.schema import Settings

__all__ = ["Channel", "Undelivered", "active", "deliver", "longest_try", "only_to", "tell"]

# Named, not imported: a process pays only for the libraries of the channels that it uses.
_SENDERS: dict[type[Channel], tuple[str, str]] = {
    notifications.Log: ("log", "send"),
    notifications.Webhook: ("webhook", "send"),
    notifications.Slack: ("chat", "send_to_slack"),
    notifications.Discord: ("chat", "send_to_discord"),
    notifications.Email: ("mail", "send"),
    notifications.GitHubIssues: ("github", "send"),
    notifications.PagerDuty: ("pagers", "send_to_pagerduty"),
    notifications.Opsgenie: ("pagers", "send_to_opsgenie"),
    notifications.AppriseUrl: ("apprise_url", "send"),
}
_THREAD = "lazarus-notice"
_LOGGERS_OF_URLS = ("httpx", "urllib3.connectionpool", "apprise")


def longest_try(channel: Channel) -> float:
    """In seconds. A mail takes several answers, of which more than one may be slow."""
    return 2 * MAIL_TIMEOUT if channel.type == "email" else TIMEOUT


def only_to(channel: Channel, addresses: list[str]) -> Channel:
    """For another try at those whom a mail server has put off."""
    return channel.model_copy(update={"to_addrs": addresses}) if addresses else channel


def deliver(channel: Channel, notice: Notice) -> None:
    """One try, whether or not the channel wants it. Raises Undelivered."""
    if failure := _start(channel, notice)():
        raise failure


def tell(settings: "Settings", notice: Notice) -> list[str]:
    """Deliver to the channels that it is for, side by side, and return the failures."""
    started = [_start(each, notice) for each in recipients(settings, notice)]
    return [str(failure) for outcome in started if (failure := outcome())]


def _start(channel: Channel, notice: Notice) -> Callable[[], Undelivered | None]:
    """Begin to deliver, and return a function that waits for the outcome.

    It runs in a thread because a socket's timeout bounds each read, but neither a slow look-up of
    a name nor an answer that comes drop by drop.
    """
    failures: list[Undelivered] = []

    def attempt() -> None:
        try:
            module, function = _SENDERS[type(channel)]
            getattr(import_module(f"{__package__}.{module}"), function)(channel, notice)
        except Undelivered as failure:
            failures.append(failure)
        except Exception as error:
            # Its text could quote the address.
            failures.append(Undelivered(f"failed with {type(error).__name__}; check its settings"))

    def outcome() -> Undelivered | None:
        if thread.is_alive():
            thread.join(max(deadline - time.monotonic(), 0))
        if thread.is_alive():
            failures.append(Undelivered(f"no answer within {longest:g}s; check that it is up"))
        if not failures:
            return None
        first = failures[0]
        problem = f"{channel.name or channel.type}: {first}"
        return Undelivered(problem, first.retry_after, first.recipients)

    for name in _LOGGERS_OF_URLS:
        logging.getLogger(name).addFilter(_is_not_of_a_delivery)
    longest = longest_try(channel)
    deadline = time.monotonic() + longest
    thread = threading.Thread(target=attempt, name=_THREAD, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        # With no thread to spare, a page is still worth sending.
        attempt()
    return outcome


def _is_not_of_a_delivery(record: logging.LogRecord) -> bool:
    """These libraries log each address that they call, and a channel's address is its password."""
    return record.threadName != _THREAD
