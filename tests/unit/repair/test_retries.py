import pytest

from lazarus_tasks.repair.recoveries.retries import asked_wait
from tests.support import T0


@pytest.mark.parametrize(
    "output, seconds",
    [
        ("< Retry-After: 30\r\n", 30),
        ("{'retry-after': '7'}", 7),
        ('{"retry_after": 1.5}', 1.5),
        ("Please try again in 250ms.", 0.25),
        ("retry in 2 minutes", 120),
        ("Retry-After: 1\nRetry-After: 9", 9),
        ("Retry-After: Mon, 05 Jan 2026 12:01:00 GMT", 60),
        ("Retry-After: Mon, 05 Jan 2026 11:00:00 GMT", 0),
        ("Retry-After: Mon, 55 Jan 2026 11:00:00 GMT", 0),
        ("HTTP Error 429: Too Many Requests", 0),
    ],
)
def test_the_wait_that_a_server_asks_for(output, seconds):
    assert asked_wait(output, T0) == seconds
