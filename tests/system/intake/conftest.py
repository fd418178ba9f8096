import threading

import pytest

from tests.system.operate.conftest import Hooks


@pytest.fixture(scope="module")
def hooks():
    with Hooks() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def service(name, **more):
    """It is up while the file of its name is there."""
    probe = {"command": ["test", "-e", f"{name}.up"]}
    return {"kind": "service", "restart": ["touch", f"{name}.up"], "probe": probe, **more}


def paging(hooks, name="pager"):
    return {"channels": [{"type": "webhook", "name": name, "url": f"{hooks.url}/{name}"}]}
