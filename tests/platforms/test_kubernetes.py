"""`kubernetes: deployment/NAME`, on a real control plane. The kubelet is a stand-in."""

import signal

import pytest

from lazarus_tasks.healers import HealError
from lazarus_tasks.healers.managers.kubernetes import cluster as client
from tests.platforms.guest import PATIENCE
from tests.platforms.support import Managed
from tests.support import wait_for


def manifest(name, kind="Deployment", replicas=2, **spec):
    labels = {"app": name}
    probe = {"tcpSocket": {"port": 80}}
    pod = {"containers": [{"name": "app", "image": "app:good", "readinessProbe": probe}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec |= {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def workload(cluster, tmp_path):
    def start(name, kind="Deployment", **spec):
        cluster.apply(manifest(name, kind, **spec))
        it = declare(cluster, tmp_path, f"{kind}/{name}")
        it.is_well("pods of")
        return it

    return start


def declare(cluster, folder, name, user="admin", **way):
    way = {"workload": name, "kubeconfig": cluster.kubeconfig(user), "unreadyFor": "1s"} | way
    return Managed(folder, "kubernetes", way)


def ids(cluster, app):
    return {pod["metadata"]["uid"] for pod in cluster.pods(app).values()}


def spoil(cluster, app, fault, count=1):
    chosen = sorted(ids(cluster, app))[:count]
    cluster.kubelet.faults |= dict.fromkeys(chosen, fault)
    return set(chosen)


@pytest.mark.parametrize(
    "kind, fault, said",
    [
        ("Deployment", "hung", "has not been ready for"),
        ("Deployment", "oom", "CrashLoopBackOff; it was killed for running out of memory"),
        ("StatefulSet", "crash", "CrashLoopBackOff; it exited 1"),
    ],
)
def test_one_bad_pod_is_evicted_and_the_others_stay(
    cluster, workload, monkeypatch, kind, fault, said
):
    # Each list then comes in several pages.
    monkeypatch.setattr(client, "_PAGE", 1)
    it = workload(fault, kind, replicas=3)
    before, bad = ids(cluster, fault), spoil(cluster, fault, fault)
    it.is_down(said)
    assert "evicted the pod" in it.is_healed()
    assert before - ids(cluster, fault) == bad


def test_an_eviction_that_the_budget_refuses_is_not_forced(cluster, workload):
    it = workload("budgeted")
    cluster.kubectl("create", "pdb", "all", "--selector=app=budgeted", "--min-available=2")
    before = ids(cluster, "budgeted")
    spoil(cluster, "budgeted", "hung")
    it.is_down()
    budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/all"
    wait_for(lambda: cluster.api.get(budget).json()["status"]["currentHealthy"] == 1, PATIENCE)
    assert not it.is_refused("would violate the pod's disruption budget").final
    assert ids(cluster, "budgeted") == before

    cluster.kubectl("patch", "pdb", "all", "-p", '{"spec": {"minAvailable": 1}}')
    wait_for(lambda: cluster.api.get(budget).json()["status"]["desiredHealthy"] == 1, PATIENCE)
    it.is_healed()


def test_a_rollout_is_restarted_when_every_pod_hangs_but_not_when_all_crash(cluster, workload):
    it = workload("all")
    release, before = it.state().release, spoil(cluster, "all", "hung", 2)
    it.is_down("0 of 2 pods")
    assert "restarted the rollout" in it.is_healed()
    assert not before & ids(cluster, "all") and it.state().release == release

    spoil(cluster, "all", "crash", 2)
    it.is_down("0 of 2 pods")
    assert it.is_refused("would change nothing").final


def test_a_slow_start_a_pause_and_a_scaling_to_zero_are_left_alone(cluster, workload, tmp_path):
    it = workload("quiet")
    spoil(cluster, "quiet", "slow")
    declare(cluster, tmp_path, "deploy/quiet", unreadyFor="1ms").is_left_alone("1 of 2 pods")
    cluster.kubectl("rollout", "pause", "deployment/quiet")
    it.is_left_alone("is paused")
    cluster.kubectl("scale", "--replicas=0", "deployment/quiet")
    it.is_left_alone("was scaled to zero")
    it.is_refused("was scaled to zero")


def test_a_release_is_rolled_back_but_never_during_a_rollout(cluster, workload):
    it = workload("shop")
    good = it.state().release
    cluster.kubectl("set", "image", "deployment/shop", "app=app:crash")
    it.is_left_alone("is being rolled out")
    it.is_refused("is being rolled out")
    with pytest.raises(HealError, match="someone's rollout"):
        it.manager.roll_back(good)
    assert it.state().release.startswith("app:crash")

    cluster.kubectl("patch", "deployment/shop", "-p", '{"spec": {"progressDeadlineSeconds": 1}}')
    it.is_down("has passed its deadline")
    assert it.is_refused("new pods would be no better").final
    with pytest.raises(HealError, match="no longer has"):
        it.manager.roll_back("app:ancient (00000000)")
    it.manager.roll_back(good)
    it.is_well()
    assert it.state().release == good
    assert {p["spec"]["containers"][0]["image"] for p in cluster.pods("shop").values()} == {
        "app:good"
    }


def test_the_printed_role_is_enough_and_no_more(cluster, workload, tmp_path):
    workload("guarded")
    it = declare(cluster, tmp_path, "deployment/guarded", "lazarus")
    spoil(cluster, "guarded", "hung")
    it.is_left_alone("is forbidden")
    (problem,) = it.healer.problems()
    cluster.kubectl("apply", "-f", "-", input=problem.partition("\n")[2])
    cluster.kubectl("create", "rolebinding", "it", "--role=lazarus-guarded", "--user=lazarus")
    it.is_down()
    assert it.healer.problems() == []
    it.is_healed()
    assert (
        "get deployments" in declare(cluster, tmp_path, "deploy/x", "lazarus").healer.problems()[0]
    )


def test_a_frozen_api_server_is_no_outage(cluster, workload, tmp_path):
    workload("calm")
    cluster.server.send_signal(signal.SIGSTOP)
    try:
        declare(cluster, tmp_path, "deploy/calm", timeout="1s").is_left_alone("did not answer")
    finally:
        cluster.server.send_signal(signal.SIGCONT)
