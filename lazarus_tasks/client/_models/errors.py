"""What an error of the `openai` or `anthropic` SDK says, read without importing either."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

CONTEXT_LENGTH = "model_context_length"
_UNAVAILABLE = "model_unavailable"
_NO_CREDIT = r"insufficient_quota|credit balance|billing_hard_limit|usage limits"
_TOO_LONG = r"context[_ ](length|window|limit)|prompt is too long"
_RETIRED = r"model_not_found|model_decommissioned"


def error_type(error: BaseException) -> str | None:
    """None if the request itself is wrong, so that neither waiting nor another model can help."""
    classes = {kind.__name__ for kind in type(error).__mro__}
    if "APIError" not in classes:
        return None
    # An error inside a stream has the status 200, or none.
    status = getattr(error, "status_code", 200)
    text = f"{error} {getattr(error, 'body', '')}".lower()
    if "APITimeoutError" in classes or status == 408:
        return "model_timeout"
    if "APIConnectionError" in classes or status >= 500 or status in (401, 402, 403):
        return _UNAVAILABLE
    if re.search(f"{_NO_CREDIT}|{_RETIRED}", text) or (status == 404 and "model" in text):
        return _UNAVAILABLE
    if status == 429 or (status == 200 and "rate_limit" in text):
        return "model_rate_limit"
    if status == 200 and re.search(r"overloaded|unavailable|server_error|api_error", text):
        return _UNAVAILABLE
    return CONTEXT_LENGTH if re.search(_TOO_LONG, text) else None


def retry_after(error: BaseException) -> float | None:
    """Seconds, from the response that an SDK's or an HTTP client's error carries."""
    headers = getattr(getattr(error, "response", None), "headers", None)
    if headers is None:
        return None
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after-ms")) / 1000
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after"))
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time()
    return None
