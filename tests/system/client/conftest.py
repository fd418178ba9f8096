from contextlib import closing

import pytest

from tests.system.client.stand_in import StandIn


@pytest.fixture
def server():
    with closing(StandIn()) as stand_in:
        yield stand_in
