"""`docker: NAME`, on a real Docker engine."""

import os
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from lazarus_tasks.healers import Fault
from tests.platforms.guest import PATIENCE
from tests.platforms.support import Managed
from tests.support import wait_for

SLEEP = "sh -c 'trap \"exit 1\" TERM; echo last words >&2; sleep 9999 & wait'"
HTTPD = "httpd -f -p 80 -h /www"


@pytest.fixture
def container(guest, tmp_path):
    def start(name, options="--network host", command=SLEEP, **declaration):
        guest.sh(f"docker run -d --name {name} --stop-timeout 1 {options} busybox {command}")
        return Managed(tmp_path, "docker", {"container": name}, **declaration)

    yield start
    guest.remove_containers()


def signal(guest, name, which):
    """From outside Docker, which would take its own `kill` for a person's wish."""
    guest.sh(f"kill -{which} {guest.inspect(name)['State']['Pid']}")


def serves(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).text == "hi\n"


@contextmanager
def kept_out_of(*paths):
    user = os.geteuid()
    for path in paths:
        path.chmod(0)
    # The mode does not bind root.
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in paths:
            path.chmod(0o700)


def test_a_crash_is_healed_and_a_stop_is_left_alone(guest, container):
    it = container("web")
    it.is_well("web runs in Docker")
    assert it.healer.problems() == []
    wait_for(lambda: it.manager.logs() == "last words", PATIENCE)
    signal(guest, "web", "KILL")
    it.is_down("was killed by SIGKILL")
    it.keeps("manager's log", "last words")
    it.keeps("manager's state", "was killed by SIGKILL")
    it.is_healed()

    # Its exit status is 1, as after a crash.
    guest.sh("docker stop web")
    it.is_left_alone("web was stopped in Docker")
    it.is_refused("was stopped")


def test_a_slow_first_health_check_is_waited_for_and_a_failing_one_is_healed(guest, container):
    def ready():
        return f"/proc/{guest.inspect('checked')['State']['Pid']}/root/dev/ready"

    check = "--health-cmd 'test -e /dev/ready' --health-interval 2s --health-retries 1"
    options = f"--network host {check} --health-start-period 1h --health-timeout 5m"
    it = container("checked", options, readyWithin="1ms")
    it.is_left_alone("has not yet passed its health check")
    guest.sh(f"touch {ready()}")
    it.is_well("passes its Docker health check")
    guest.sh(f"rm {ready()}")
    it.is_down("fails its Docker health check")

    job = it.jobs_of("service_down", 0)[0]
    it.healer.apply(job)
    assert it.healer.verify(job).wait
    guest.sh(f"touch {ready()}")
    it.is_well()


def test_a_hang_is_healed_and_those_that_share_its_network_follow(guest, container):
    front, back = guest.port(), guest.port()
    probe = {"http": f"http://127.0.0.1:{front}/", "timeout": "3s"}
    published = f"-p 127.0.0.1:{front}:80 -p 127.0.0.1:{back}:81"
    it = container("vpn", published, HTTPD, probe=probe, readyWithin="1s")
    container("torrent", "--network container:vpn", HTTPD.replace("80", "81"))
    it.is_well()
    signal(guest, "vpn", "STOP")
    it.is_down("though vpn runs in Docker")
    done = it.healer.apply(it.jobs_of("service_down", 0)[0])
    assert done.message == "Docker restarted vpn, then torrent, which shares its network"
    it.is_well()
    wait_for(lambda: serves(back), PATIENCE)


def test_a_container_over_its_limits_is_restarted(guest, container):
    glut = "busybox dd if=/dev/zero of=/dev/shm/a bs=1M count=40; while :; do :; done"
    script = f"sh -c 'trap \"{glut}\" USR1; echo up; sleep 9999 & wait'"
    limits = {"memory": "50%", "cpu": "3%"}
    it = container("fat", "--network host -m 64m --cpus 0.25", script, limits=limits)

    def are(fault):
        return all(reading.fault is fault for reading in it.measures())

    wait_for(lambda: it.manager.logs() == "up" and are(Fault.GONE), PATIENCE)
    signal(guest, "fat", "USR1")
    wait_for(lambda: are(Fault.PRESENT), PATIENCE)
    assert it.manager.usage().memory_limit == 64 * 2**20
    said = it.is_healed("memory_exhausted", context={"limit": "memory"})
    assert said.startswith("Docker restarted fat;") and "(the limit is 50%)" in said


def test_an_out_of_memory_kill_is_named(guest, container):
    # Docker can miss the kill of a container that ends at once, so this one waits to be told.
    hog = "sh -c 'trap \"exit 137\" USR1; tail /dev/zero; sleep 9999 & wait'"
    it = container("oom", "--network host -m 24m", hog)
    events = '/events?since=1&until={}&filters={{"event":["oom"],"container":["oom"]}}'
    wait_for(lambda: guest.docker("GET", events.format(int(time.time()))).text, PATIENCE)
    signal(guest, "oom", "USR1")
    it.is_down("running out of memory")


def test_a_crash_loop_is_noticed_and_not_added_to(container):
    it = container("loop", "--network host --restart always", "sh -c 'exit 4'")
    it.is_down("keeps crashing")
    assert it.is_refused("would change nothing").final


def test_only_the_bad_container_of_a_compose_service_is_restarted(guest, container, tmp_path):
    labels = ("project=shop", "service=web", "oneoff=False")
    options = "--network host " + " ".join(f"-l com.docker.compose.{each}" for each in labels)
    for number in (1, 2):
        container(f"shop-web-{number}", options)
    it = Managed(tmp_path, "docker", {"container": "shop/web"})
    signal(guest, "shop-web-2", "KILL")
    it.is_down("shop-web-2 has ended")
    assert it.is_healed().startswith("Docker restarted shop-web-2;")


def test_a_container_that_someone_is_stopping_is_left_alone(guest, container):
    it = container("stubborn", "--network host --stop-timeout 3000", "sleep 9999")
    guest.sh("systemd-run -q docker stop stubborn")
    it.is_left_alone("someone is stopping stubborn")


def test_an_engine_that_is_closed_to_us_frozen_or_down_is_no_outage(guest, container, tmp_path):
    it = container("web")
    it.is_well()
    with kept_out_of(guest.folder / "docker.sock", tmp_path):
        it.is_left_alone("add it to the group docker")
        problems = "\n".join(it.healer.problems())
        assert "add it to the group docker" in problems and "may not enter its working" in problems

    # This leads to a port of the guest on which no engine listens.
    down = {"container": "web", "host": f"tcp://127.0.0.1:{guest.port()}"}
    Managed(tmp_path, "docker", down).is_left_alone("cannot be reached")

    prefix = guest.inspect("web")["Id"][:4]
    Managed(tmp_path, "docker", {"container": prefix}).is_left_alone("has no container")
    guest.sh("systemctl kill --kill-whom=main -s STOP docker")
    try:
        hasty = Managed(tmp_path, "docker", {"container": "web", "timeout": "1s"})
        hasty.is_left_alone("did not answer within 1s")
    finally:
        guest.sh("systemctl kill --kill-whom=main -s CONT docker")
