import pytest

from tests.support import settings_from
from tests.unit.outage.site import Site, service


@pytest.fixture
def make(tmp_path):
    def make(targets=None, level=None, **config):
        rules = {"safetyRules": {"SERVICE_DOWN": level}} if level else {}
        return Site(
            settings_from(tmp_path, {"targets": targets or {"web": service()}, **rules, **config})
        )

    return make
