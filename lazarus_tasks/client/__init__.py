"""Report errors to Lazarus from a Python application, and carry out its directives.

This package needs only the standard library and imports its own modules relatively, so the folder
can be copied into an application as it is.
"""

from ._celery_sender import sentinel_sender
from ._client import Client
from ._directives import Directive
from ._failed_tasks import keep_failed_tasks
from ._hooks import LoggingHandler, report_task_failures
from ._outcome import Outcome

__all__ = [
    "Client",
    "Directive",
    "LoggingHandler",
    "Outcome",
    "keep_failed_tasks",
    "report_task_failures",
    "sentinel_sender",
]
