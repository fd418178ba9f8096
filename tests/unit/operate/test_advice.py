import pytest

from lazarus_tasks.operate import advice
from tests.support import settings_from

PROBED = {"kind": "service", "restart": ["true"], "probe": {"tcp": "127.0.0.1:1"}}


@pytest.mark.parametrize(
    ("target", "warned"),
    [
        (PROBED, True),
        ({"kind": "service", "systemd": "web.service"}, True),
        (PROBED | {"watch": "5s"}, False),
        (PROBED | {"heartbeat": {"every": "1m"}}, False),
    ],
)
def test_a_service_whose_crash_nothing_would_notice_gets_a_warning(tmp_path, target, warned):
    warnings = advice.warnings(settings_from(tmp_path, {"targets": {"web": target}}))
    assert any("web has no `watch`" in line for line in warnings) is warned
