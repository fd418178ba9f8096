"""From `init --discover` to a verified heal, on real Docker, systemd and Kubernetes."""

import yaml

from tests.platforms.guest import PATIENCE
from tests.platforms.test_docker import HTTPD, SLEEP, signal
from tests.platforms.test_kubernetes import manifest, spoil
from tests.stack import QUICK, Stack
from tests.support import lazarus, wait_for
from tests.system.healers.support import without_managers


def init(folder, **variables):
    done = lazarus("init", "--discover", cwd=folder, env=without_managers(folder) | variables)
    assert done.returncode == 0, done.stderr
    return (folder / "lazarus.yaml").read_text()


def has_healed(stack, target):
    stack.incident(target=target, status="RESOLVED", seconds=2 * PATIENCE)
    return "verified" in [attempt["outcome"] for attempt in stack.history(target=target)]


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
    ways = {"PATH": str(guest.programs("root")), "DOCKER_HOST": guest.docker_host}
    text = init(tmp_path, **ways)
    written = yaml.safe_load(text)
    assert set(written["targets"]) == {"mailer", "shop-db-1", "shop-web-1"}, text
    assert written["targets"]["shop-web-1"]["dependsOn"] == ["shop-db-1"]
    assert written["targets"]["shop-web-1"]["probe"] == {"http": f"http://127.0.0.1:{port}/"}

    with Stack(tmp_path, text.replace("mode: observe", "mode: act")) as stack:
        wait_for(lambda: len(stack.get("/api/targets")["items"]) == 4, PATIENCE)
        signal(guest, "labelled", "KILL")
        assert has_healed(stack, "labelled")
        guest.sh("kill -KILL $(systemctl show -P MainPID mailer)")
        assert has_healed(stack, "mailer")
    guest.sh("systemctl stop mailer")
    guest.remove_containers()


def test_a_workload_that_a_rule_selects_is_healed_and_its_bad_release_is_undone(cluster, tmp_path):
    cluster.apply(manifest("web"), manifest("shipped"), manifest("other"))
    cluster.kubectl("label", "deployment/web", "deployment/shipped", "heal=yes")
    ways = {"KUBECONFIG": cluster.kubeconfig("admin")}
    line = {"workload": "deployment/web", "namespace": "default", "context": "test"}
    assert yaml.safe_load(init(tmp_path, **ways))["targets"]["web"]["kubernetes"] == line

    rule = {"kubernetes": {"unreadyFor": "1s"}, "labels": {"heal": "yes"}, "target": {"watch": 1}}
    with Stack(tmp_path, QUICK | {"defaults": 2, "discover": [rule]}, env=ways) as stack:
        targets = wait_for(lambda: stack.get("/api/targets")["items"], PATIENCE)
        assert [target["name"] for target in targets] == ["shipped", "web"]
        spoil(cluster, "web", "hung")
        assert has_healed(stack, "web")

        with stack.mongo() as mongo:
            known = mongo.get_default_database().targets
            wait_for(lambda: known.find_one({"_id": "shipped", "releases.well": True}), PATIENCE)
        cluster.kubectl("set", "image", "deployment/shipped", "app=app:crash")
        # Kubernetes gives the rollout up after this long, and Lazarus waits for that.
        deadline = '{"spec": {"progressDeadlineSeconds": 10}}'
        cluster.kubectl("patch", "deployment/shipped", "-p", deadline)
        assert has_healed(stack, "shipped")
        assert [a["type"] for a in stack.actions(target="shipped")] == ["ROLL_BACK_RELEASE"]
    pods = cluster.pods("shipped").values()
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {"app:good"}
