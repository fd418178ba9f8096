import pytest

from tests.integrations.healers.chromium import Shop
from tests.system.healers.conftest import run  # noqa: F401


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop
