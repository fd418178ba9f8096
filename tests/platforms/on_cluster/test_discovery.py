"""From a discovery rule to a verified heal, on a real control plane."""

import yaml

from tests.platforms.guest import PATIENCE
from tests.platforms.on_cluster.test_kubernetes import manifest, spoil
from tests.platforms.support import has_healed, init
from tests.stack import QUICK, Stack
from tests.support import wait_for


def test_a_workload_that_a_rule_selects_is_healed_and_its_bad_release_is_undone(cluster, tmp_path):
    cluster.apply(*map(manifest, ("web", "fat", "shipped", "other")))
    cluster.kubectl("label", "deployment", "web", "fat", "shipped", "heal=yes")
    cluster.kubectl("wait", "deployment", "--all", "--for=condition=Available", "--timeout=5m")
    cluster.kubelet.serve_metrics()
    ways = {"KUBECONFIG": cluster.kubeconfig("admin")}
    line = {"workload": "deployment/web", "namespace": "default", "context": "test"}
    assert yaml.safe_load(init(tmp_path, **ways))["targets"]["web"]["kubernetes"] == line

    target = {"watch": 1, "limits": {"memory": "80%", "for": "2s"}}
    rule = {"kubernetes": {"unreadyFor": "5s"}, "labels": {"heal": "yes"}, "target": target}
    with Stack(tmp_path, QUICK | {"defaults": 2, "discover": [rule]}, env=ways) as stack:
        targets = wait_for(lambda: stack.get("/api/targets")["items"], PATIENCE)
        assert [target["name"] for target in targets] == ["fat", "shipped", "web"]
        spoil(cluster, "web", "oom")
        has_healed(stack, "web", "killed for running out of memory")
        spoil(cluster, "fat", "greedy")
        has_healed(stack, "fat", "it uses 450 MB of memory")

        with stack.mongo() as mongo:
            known = mongo.get_default_database().targets
            wait_for(lambda: known.find_one({"_id": "shipped", "releases.well": True}), PATIENCE)
        cluster.kubectl("set", "image", "deployment/shipped", "app=app:crash")
        # Kubernetes gives the rollout up after this long, and Lazarus waits for that.
        deadline = '{"spec": {"progressDeadlineSeconds": 10}}'
        cluster.kubectl("patch", "deployment/shipped", "-p", deadline)
        has_healed(stack, "shipped")
        assert [a["type"] for a in stack.actions(target="shipped")] == ["ROLL_BACK_RELEASE"]
    pods = cluster.pods("shipped").values()
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {"app:good"}
