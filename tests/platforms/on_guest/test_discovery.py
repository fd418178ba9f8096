"""From `init --discover` to a verified heal, on real Docker and systemd."""

import pytest
import yaml

from tests.platforms.guest import PATIENCE
from tests.platforms.on_guest.test_docker import HTTPD, SLEEP, serves, signal
from tests.platforms.support import has_healed, init
from tests.stack import Stack
from tests.support import wait_for


@pytest.fixture(autouse=True)
def tidy(guest):
    yield
    guest.sh("systemctl stop mailer")
    guest.remove_containers()


def test_a_container_and_a_unit_are_healed_after_changing_only_the_mode(guest, tmp_path):
    port, compose = guest.port(), "-l com.docker.compose"
    guest.write("/etc/systemd/system/mailer.service", "[Service]\nExecStart=/bin/sleep 9999\n")
    guest.sh(f"""
        systemctl daemon-reload; systemctl start mailer
        run="docker run -d --stop-timeout 1 {compose}.project=shop"
        $run --name shop-db-1 {compose}.service=db --network host busybox {SLEEP}
        $run --name shop-web-1 {compose}.service=web {compose}.depends_on=db:service_started \\
            -p 127.0.0.1:{port}:80 busybox {HTTPD}
        docker run -d --name labelled -l autoheal=true --network host busybox {SLEEP}
    """)
    wait_for(lambda: serves(port), PATIENCE)
    ways = {"PATH": str(guest.programs("root")), "DOCKER_HOST": guest.docker_host}
    text = init(tmp_path, **ways)
    written = yaml.safe_load(text)
    assert set(written["targets"]) == {"mailer", "shop-db-1", "shop-web-1"}, text
    assert written["targets"]["shop-web-1"]["dependsOn"] == ["shop-db-1"]
    assert written["targets"]["shop-web-1"]["probe"] == {"http": f"http://127.0.0.1:{port}/"}

    with Stack(tmp_path, text.replace("mode: observe", "mode: act")) as stack:
        wait_for(lambda: len(stack.get("/api/targets")["items"]) == 4, PATIENCE)
        signal(guest, "labelled", "KILL")
        has_healed(stack, "labelled", "was killed by SIGKILL")
        guest.sh("kill -KILL $(systemctl show -P MainPID mailer)")
        has_healed(stack, "mailer", "was killed by SIGKILL")
