"""The Dockerfile and the Compose files, on a real Docker engine.

No image can be pulled, so the three base images are made from the guest's second disk. They hold
the real Python, Redis and MongoDB, but the MongoDB image's entry point and `mongosh` are stand-ins.
"""

import shlex
import shutil
import subprocess
from functools import partial

import httpx
import pytest
import yaml

from tests.packaging.conftest import SLOW, SOURCE
from tests.platforms.on_guest.test_docker import SLEEP, signal
from tests.support import ROOT, tool, wait_for

MONGO_ENTRY = """
python - <<'END' &
import os, pathlib, pymongo
user, password = (os.environ[f"MONGO_INITDB_ROOT_{name}"] for name in ("USERNAME", "PASSWORD"))
admin = pymongo.MongoClient(serverSelectionTimeoutMS=1_000_000).admin
admin.command("createUser", user, pwd=password, roles=["root"])
pathlib.Path("/tmp/ready").touch()
END
exec mongod --auth --bind_ip_all --quiet
"""
BASES = """
tar -C /mnt/base -c etc/debian_version |
    docker import -c 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' - python:3.13-slim
# Importing a gigabyte would take the emulator very long, so the files are mounted over its layer.
mount --bind /mnt/base $(docker inspect -f '{{.GraphDriver.Data.UpperDir}}' python:3.13-slim)
printf 'FROM python:3.13-slim\\nWORKDIR /data' | docker build -q -t redis:8 -
cd /root/mongo && chmod +x mongosh
printf 'FROM redis:8\\nCOPY . /usr/local/bin/\\nCMD ["sh", "/usr/local/bin/entry"]' >Dockerfile
docker build -q -t mongo:8.0 .
"""
SECRETS = (
    *("REDIS_PASSWORD", "MONGO_PASSWORD"),
    *("LAZARUS_OPERATOR_TOKEN", "LAZARUS_INGEST_TOKEN", "LAZARUS_FLOWER_PASSWORD"),
)
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
BUILT = [name for name, service in SERVICES.items() if "build" in service]
RULE = {"docker": "*", "labels": {"autoheal": "true"}}


@pytest.fixture(scope="module")
def image(guest):
    guest.write("/root/mongo/entry", MONGO_ENTRY)
    guest.write("/root/mongo/mongosh", "#!/bin/sh\ntest -e /tmp/ready\n")
    guest.sh(BASES, seconds=SLOW)
    tags = " ".join(f"-t lazarus-{name}" for name in BUILT)
    guest.sh(f"docker build {tags} {SOURCE}", seconds=2 * SLOW)


@pytest.fixture
def compose(guest, image, tmp_path):
    """The `docker compose` command, run outside on the files as they are shipped."""
    variables = {name: name.replace("_", "") for name in SECRETS}
    variables["LAZARUS_CONFIG_DIR"] = "/srv/site"
    variables["DOCKER_GID"] = guest.sh("stat -c %g /var/run/docker.sock")
    (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    # At their own pace, the health checks alone would be more than the emulator can run.
    patient = {"healthcheck": {"interval": "1h"}, "stop_grace_period": "10m"}
    slow = dict.fromkeys(BUILT, patient)
    slow |= {name: {"healthcheck": {"start_period": "1h"}} for name in ("redis", "mongo")}
    (tmp_path / "slow.yml").write_text(yaml.safe_dump({"services": slow}))
    files = ("docker-compose.yml", ROOT / "deploy" / "compose.docker.yml", "slow.yml")

    def run(*arguments):
        command = [tool("docker-compose"), "-p", "lazarus", *(f"--file={f}" for f in files)]
        environment = {"HOME": str(tmp_path), "DOCKER_HOST": guest.docker_host}
        done = subprocess.run(
            [*command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield run
    print(run("logs", "--tail=20"))
    guest.remove_containers()


def test_every_service_starts_and_together_they_heal_a_container(guest, compose):
    guest.write("/srv/site/lazarus.yaml", yaml.safe_dump({"defaults": 2, "discover": [RULE]}))
    guest.sh(f"docker run -d --name shop -l autoheal=true --network host busybox {SLEEP}")
    compose("up", "--detach", "--no-build", "--pull=never")
    url = f"http://127.0.0.1:{guest.port(7734)}"

    def listed(what, **query):
        guest.sh("sleep 10")
        try:
            headers = {"Authorization": "Bearer LAZARUSOPERATORTOKEN"}
            answer = httpx.get(f"{url}/api/{what}", params=query, headers=headers, trust_env=False)
        except httpx.TransportError:
            return []
        return answer.json()["items"] if answer.is_success else []

    def passes_its_check(name):
        _, *check = SERVICES[name]["healthcheck"]["test"]
        said = guest.sh(f"docker exec lazarus-{name}-1 {shlex.join(check)} && echo passed || true")
        return said.endswith("passed")

    assert [t["name"] for t in wait_for(lambda: listed("targets"), 2 * SLOW)] == ["shop"]
    for name in BUILT:
        wait_for(partial(passes_its_check, name), SLOW, name)
    signal(guest, "shop", "KILL")
    wait_for(lambda: "verified" in [each["outcome"] for each in listed("history")], SLOW)
    assert guest.inspect("shop")["State"]["Running"]

    compose("stop")
    endings = {name: guest.inspect(f"lazarus-{name}-1") for name in SERVICES}
    assert {name: it["RestartCount"] for name, it in endings.items()} == dict.fromkeys(SERVICES, 0)
    codes = {name: it["State"]["ExitCode"] for name, it in endings.items()}
    assert set(codes.values()) <= {0, 128 + 15}, codes
