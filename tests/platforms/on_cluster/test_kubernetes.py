"""`kubernetes: deployment/NAME`, on a real control plane. The kubelet is a stand-in."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from lazarus_tasks.healers import Fault, HealError
from lazarus_tasks.healers.managers.kubernetes import cluster as client
from tests.platforms.guest import PATIENCE
from tests.platforms.support import Managed, check
from tests.support import free_port, wait_for, write_config


def manifest(name, kind="Deployment", replicas=2, **spec):
    labels = {"app": name}
    probe = {"tcpSocket": {"port": 80}}
    container = {"name": "app", "image": "app:good", "readinessProbe": probe}
    pod = {"containers": [container | {"resources": {"limits": {"memory": "500Mi"}}}]}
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


def declare(cluster, folder, name, user="admin", limits=None, **way):
    way = {"workload": name, "kubeconfig": cluster.kubeconfig(user), "unreadyFor": "1s"} | way
    return Managed(folder, "kubernetes", way, limits=limits)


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
    (name,) = (n for n, pod in cluster.pods(fault).items() if pod["metadata"]["uid"] in bad)
    assert it.manager.logs(2) == f"line 99\n{name} is {fault}"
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


def grant(cluster, folder, user):
    """Bind the role that `check` prints, and see that it then asks for nothing more."""
    (problem,) = check(folder)
    role = cluster.kubectl("create", "-f", "-", "-o=name", input=problem.partition("\n")[2])
    name = role.strip().partition("/")[2]
    cluster.kubectl("create", "rolebinding", name, f"--role={name}", f"--user={user}")
    wait_for(lambda: not check(folder), PATIENCE)
    return problem


def test_the_printed_role_is_enough_and_no_more(cluster, workload, tmp_path):
    good = workload("guarded").state().release
    it = declare(cluster, tmp_path, "deployment/guarded", "lazarus")
    spoil(cluster, "guarded", "hung")
    it.is_left_alone("is forbidden")
    it.is_refused("is forbidden")
    assert "metrics" not in grant(cluster, tmp_path, "lazarus")

    it.is_down()
    it.keeps("manager's log", "is hung")
    assert "evicted" in it.is_healed()
    spoil(cluster, "guarded", "hung", 2)
    it.is_down("0 of 2 pods")
    assert "restarted the rollout" in it.is_healed()
    cluster.kubectl("set", "image", "deployment/guarded", "app=app:greedy")
    it.is_well()
    it.manager.roll_back(good)
    assert it.state().release == good

    (problem,) = declare(cluster, tmp_path, "deploy/x", "lazarus").healer.problems()
    assert "may not get deployments, patch deployments in" in problem


def test_the_role_that_is_printed_for_a_rule_is_enough(cluster, workload, tmp_path):
    workload("found")
    line = {"workload": "deployment/found*", "kubeconfig": cluster.kubeconfig("finder")}
    write_config(tmp_path, {"discover": [{"kubernetes": line}]})
    assert "list deployments" in grant(cluster, tmp_path, "finder")
    spoil(cluster, "found", "hung")
    it = declare(cluster, tmp_path, "deployment/found", "finder")
    it.is_down()
    it.is_healed()


def test_a_pod_over_its_limits_is_replaced_and_the_new_one_is_measured(cluster, workload, tmp_path):
    workload("fat")
    limits = {"memory": "80%", "cpu": "100%"}
    assert (
        "no metrics server"
        in declare(cluster, tmp_path, "deploy/fat", limits=limits).measures()[0].evidence
    )
    cluster.kubelet.serve_metrics()
    it = declare(cluster, tmp_path, "deploy/fat", "measurer", limits)
    assert "list pods.metrics.k8s.io" in grant(cluster, tmp_path, "measurer")
    assert [reading.fault for reading in it.measures()] == [Fault.GONE] * 2

    spoil(cluster, "fat", "greedy")
    wait_for(lambda: it.measures()[0].fault is Fault.PRESENT, PATIENCE)
    assert [reading.evidence for reading in it.measures()] == [
        "it uses 450 MB of memory (the limit is 80%)",
        "it uses 150% of a CPU core (the limit is 100%)",
    ]
    it.keeps("manager's figures", "memory 471,859,200, memory_limit 524,288,000")

    # A metrics server is slow to learn of new pods, and the proof has to wait for it.
    cluster.kubelet.scrapes = False
    job = it.job("memory_exhausted", context={"limit": "memory"})
    it.healer.apply(job)
    wait_for(lambda: "no figures for its pods yet" in it.healer.verify(job).evidence, PATIENCE)
    assert it.healer.verify(job).wait
    cluster.kubelet.scrapes = True
    proof = it.healer.verify(job)
    assert proof.fault is Fault.GONE and "it uses 50 MB of memory" in proof.evidence


@contextmanager
def frozen(cluster):
    cluster.server.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: psutil.Process(cluster.server.pid).status() == "stopped", PATIENCE)
        yield
    finally:
        cluster.server.send_signal(signal.SIGCONT)


def test_an_api_server_that_is_frozen_or_down_is_no_outage(cluster, workload, tmp_path):
    workload("calm")
    with frozen(cluster):
        hasty = declare(cluster, tmp_path, "deploy/calm", timeout="1s")
        hasty.is_left_alone("did not answer")
        hasty.is_refused("did not answer")

    config, elsewhere = Path(cluster.kubeconfig("admin")).read_text(), tmp_path / "kubeconfig"
    elsewhere.write_text(re.sub(r"127.0.0.1:\d+", f"127.0.0.1:{free_port()}", config))
    it = declare(cluster, tmp_path, "deploy/calm", kubeconfig=str(elsewhere))
    it.is_left_alone("cannot be reached")
    it.is_refused("cannot be reached")


def test_a_list_that_breaks_off_between_pages_is_no_outage(cluster, workload, monkeypatch):
    it, ask = workload("paged", replicas=3), client.Cluster.ask
    spoil(cluster, "paged", "hung")
    it.is_down()
    before = ids(cluster, "paged")

    def losing_its_place(self, method, path, **options):
        if "continue" in options.get("params", ()):
            options["params"]["continue"] = "lost"
        return ask(self, method, path, **options)

    monkeypatch.setattr(client, "_PAGE", 2)
    monkeypatch.setattr(client.Cluster, "ask", losing_its_place)
    it.is_left_alone("continue")
    it.is_refused("continue")
    assert ids(cluster, "paged") == before
