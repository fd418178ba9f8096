import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest
import yaml

from tests.stack import Stack, clean_environment
from tests.support import ROOT, free_port, lazarus, tool, wait_for, write_config
from tests.system.stages.yard import (
    answering_pid,
    http_target,
    outage,
    restarts,
    service,
    stop_http,
)

WEB = http_target("web")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("up"), {"targets": {"web": WEB}}) as running:
        yield running
    stop_http(running, "web")


def alive(processes):
    def runs(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != "zombie"

    return [process for process in processes if runs(process)]


def test_its_folder_is_locked(stack):
    second = stack.cli("up", "--port", "0")
    assert (second.returncode, "Another `lazarus up`" in second.stderr) == (1, True)


def test_the_sign_in_link_is_kept_out_of_a_log_but_can_be_asked_for(stack):
    assert stack.token not in stack.log.read_text()
    assert stack.cli("console").stdout.strip() == f"{stack.url}/#token={stack.token}"


def test_a_part_that_dies_is_started_again(stack):
    dead = stack.part("worker pipeline")
    dead.kill()
    stack.report(component="afterwards")
    stack.incident(component="afterwards")
    assert stack.part("worker pipeline").pid != dead.pid


def test_it_clears_up_after_a_crash_and_stops_all_but_the_targets(stack):
    outage(stack, "web")
    stack.incident(target="web", status="RESOLVED")
    pid = answering_pid(WEB)
    for crash in (True, False):
        parts = [p for p in psutil.Process(stack.process.pid).children(True) if p.pid != pid]
        if crash:
            stack.process.kill()
            stack.process.wait()
            stack.start()
            assert stack.incident(target="web")["status"] == "RESOLVED"
        else:
            assert stack.stop() == 0
        wait_for(lambda parts=parts: not alive(parts))
        assert answering_pid(WEB) == pid
    assert "Is `lazarus up` running?" in stack.cli("status").stderr
    stack.start()


def test_the_procfile_heals_against_outside_servers(stack, tmp_path):
    write_config(
        tmp_path, {"targets": {"shop": service("shop")}, "server": {"port": (port := free_port())}}
    )
    shutil.copy(ROOT / "Procfile", tmp_path)
    shutil.copytree(ROOT / "workers", tmp_path / "workers")
    env = clean_environment(
        PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",  # noqa: PTH120
        LAZARUS_REDIS_URL=stack.broker_url.removesuffix("/0") + "/3",
        LAZARUS_MONGO_URL=stack.state["mongoUrl"].replace("/lazarus?", "/procfile?"),
        LAZARUS_OPERATOR_TOKEN="an-operator-token",
        LAZARUS_URL=f"http://127.0.0.1:{port}",
    )
    roles = ["web", "scheduler", "intake", "pipeline", "notify", "service"]
    with (tmp_path / "log").open("wb") as log:
        honcho = subprocess.Popen(
            ["honcho", "start", *roles], cwd=tmp_path, env=env, stdout=log, stderr=log
        )

    def healthy():
        assert honcho.poll() is None, (tmp_path / "log").read_text()
        with suppress(httpx.HTTPError):
            return (
                httpx.get(f"{env['LAZARUS_URL']}/health", trust_env=False).json()["status"]
                == "healthy"
            )

    try:
        wait_for(healthy, 150)
        run = {"cwd": tmp_path, "env": env}
        assert lazarus("alive", **run).returncode == 0
        lazarus("send", "down", "--component", "shop", "--type", "service_down", **run)
        wait_for(lambda: "verified" in lazarus("history", **run).stdout, 60)
        assert len((tmp_path / "shop.ledger").read_text().split()) == 1
    finally:
        parts = psutil.Process(honcho.pid).children(True)
        honcho.terminate()
        honcho.wait(60)
        for part in alive(parts):
            part.kill()
    assert restarts(stack, "shop") == 0


def test_compose_is_valid_publishes_no_database_and_can_scale():
    names = ("REDIS_PASSWORD", "MONGO_PASSWORD", "LAZARUS_FLOWER_PASSWORD")
    env = dict.fromkeys((*names, "LAZARUS_OPERATOR_TOKEN", "LAZARUS_INGEST_TOKEN"), "x")
    command = [tool("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env=env))["services"]
    assert {name for name, each in services.items() if "ports" in each} == {"web", "flower"}
    assert all("healthcheck" in each and "container_name" not in each for each in services.values())
    entries = {path.stem for path in (ROOT / "workers").glob("[a-z]*.py")} - {"heal"}
    procfile = yaml.safe_load((ROOT / "Procfile").read_text())
    for role in entries:
        natively = procfile[role].replace("-$$", "").split()
        assert services[role]["command"] == natively


def test_compose_passes_on_a_channels_variables_but_not_the_stores_passwords(tmp_path):
    names = ("REDIS_PASSWORD", "MONGO_PASSWORD", "LAZARUS_FLOWER_PASSWORD", "PAGER_URL")
    names += ("LAZARUS_OPERATOR_TOKEN", "LAZARUS_INGEST_TOKEN", "DOCKER_GID")
    (tmp_path / ".env").write_text("".join(f"{name}=7\n" for name in names))
    files = ("-f", ROOT / "docker-compose.yml", "-f", ROOT / "deploy" / "compose.docker.yml")
    command = [tool("docker-compose"), *files, "--project-directory", tmp_path, "config"]
    services = yaml.safe_load(subprocess.check_output(command, env={}))["services"]
    given = services["notify"]["environment"]
    assert (given["PAGER_URL"], given["MONGO_PASSWORD"]) == ("7", "")
    assert len(services["service"]["volumes"]) == len(services["notify"]["volumes"]) + 1


def test_offline_it_says_what_to_install(tmp_path):
    env = clean_environment(
        PATH=str(tmp_path),
        LAZARUS_CACHE_DIR=str(tmp_path / "cache"),
        LAZARUS_CONDA_CHANNEL=(tmp_path / "no-channel").as_uri(),
    )
    done = lazarus("up", "--port", "0", cwd=tmp_path, env=env)
    assert (done.returncode, "Install Redis 7+ and MongoDB" in done.stderr) == (1, True)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = lazarus(
            "up", "--port", taken.getsockname()[1], cwd=tmp_path, env=clean_environment()
        )
    assert (done.returncode, "Choose another port" in done.stderr) == (1, True)
