"""Targets, errors and deploys that several tests of outages share."""

from lazarus_tasks.outage import releases
from tests.unit.outage.site import service, wording_of

DOWN = {"type": "service_down"}
REFUSED = {"type": "network_partition", "message": "connect to 127.0.0.1:5432: refused"}
SHOP = {"db": service(5432), "web": service(8000, dependsOn=["db"])}
RELEASED = service(release={"current": ["current"], "rollback": ["rollback"]})


def timed_out(host, port):
    return f"HTTPConnectionPool(host='{host}', port={port}): Read timed out. (read timeout=5)"


def wordings(count, kind="service_down", first=0):
    return [{"type": kind, "message": wording_of(n)} for n in range(first, first + count)]


def deploy(site, name, well=True, target="web"):
    state = site.engine.target_state(target)
    for _ in range(2):
        releases.observe(state, name, well, False, site.now, site.now)
