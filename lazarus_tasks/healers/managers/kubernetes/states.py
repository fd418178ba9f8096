"""What a workload and its pods add up to."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from lazarus_tasks.healers.managers.base import CRASHES, STABLE_AFTER, Exit, Phase, State
from lazarus_tasks.healers.managers.kubernetes.cluster import Object
from lazarus_tasks.model.base import spell


@dataclass(frozen=True)
class Verdict:
    state: State
    # The pods that have had their time and are not ready, the oldest first.
    bad: list[Object] = field(default_factory=list)
    # Why new pods would be no better.
    hopeless: str | None = None


def name_of(thing: Object) -> str:
    return str(thing["metadata"]["name"])


def condition(thing: Object, kind: str) -> Object:
    conditions = thing.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def is_stuck(workload: Object) -> bool:
    """Kubernetes itself has given up waiting for this rollout."""
    seen = workload["status"].get("observedGeneration") == workload["metadata"]["generation"]
    return seen and condition(workload, "Progressing").get("reason") == "ProgressDeadlineExceeded"


def is_rolling_out(workload: Object) -> bool:
    status = workload["status"]
    if status.get("observedGeneration", 0) < workload["metadata"]["generation"]:
        return True
    if "updateRevision" in status:
        return bool(status["updateRevision"] != status.get("currentRevision"))
    # A Deployment with no progress deadline has no such condition.
    reason = condition(workload, "Progressing").get("reason", "NewReplicaSetAvailable")
    old_remain = status.get("replicas", 0) > status.get("updatedReplicas", 0)
    return bool(old_remain or reason != "NewReplicaSetAvailable")


def judge(
    name: str, workload: Object, pods: list[Object], now: datetime, unready_for: timedelta
) -> Verdict:
    wanted = workload["spec"]["replicas"]
    if not wanted or workload["spec"].get("paused"):
        how = "is paused" if wanted else "was scaled to zero"
        return Verdict(State(Phase.STOPPED, f"{name} {how}"))
    live = sorted(filter(is_live, pods), key=lambda pod: pod["metadata"]["creationTimestamp"])
    unready = [pod for pod in live if condition(pod, "Ready").get("status") != "True"]
    if is_stuck(workload):
        why = f"the rollout of {name} has passed its deadline"
        said = f"{why}; {_trouble(unready[-1], now)}" if unready else why
        # Not FAILED: the condition lingers for a moment after a rollback.
        return Verdict(State(Phase.UNHEALTHY, said, exit=_exit(unready)), unready, why)
    if is_rolling_out(workload):
        return Verdict(State(Phase.CHANGING, f"{name} is being rolled out"))
    if len(live) < wanted and (failure := condition(workload, "ReplicaFailure")):
        why = f"{name} cannot make its pods: {failure.get('message')}"
        return Verdict(State(Phase.FAILED, why), hopeless=why)
    ready = f"{len(live) - len(unready)} of {wanted} pods of {name} are ready"
    bad = [pod for pod in unready if _loops(pod, now) or _has_had_its_time(pod, now, unready_for)]
    # While a pod is on its way, taking another could leave too few.
    if len(live) < wanted or len(bad) < len(unready):
        return Verdict(State(Phase.CHANGING, f"{ready}, and Kubernetes is at work on the rest"))
    if not bad:
        checked = all("readinessProbe" in each for each in live[0]["spec"]["containers"])
        uptime = max(now - max(map(_started, live)), timedelta())
        return Verdict(State(Phase.RUNNING, ready, uptime, checked=checked))
    all_loop = len(bad) == len(live) and all(_loops(pod, now) for pod in bad)
    said = f"{ready}: {_trouble(bad[0], now)}"
    state = State(Phase.CRASH_LOOP if all_loop else Phase.UNHEALTHY, said, exit=_exit(bad[:1]))
    ran = [pod for pod in bad if pod["status"].get("phase") != "Pending"]
    return Verdict(state, ran or bad, None if ran else _trouble(bad[0], now))


def is_live(pod: Object) -> bool:
    ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return not ended and "deletionTimestamp" not in pod["metadata"]


def _containers(pod: Object) -> list[Object]:
    return list(pod["status"].get("containerStatuses") or ())


def _started(pod: Object) -> datetime:
    """When the last of its containers did."""
    runs = (each["state"].get("running", {}).get("startedAt") for each in _containers(pod))
    return datetime.fromisoformat(max([pod["metadata"]["creationTimestamp"], *filter(None, runs)]))


def _unready_since(pod: Object) -> datetime:
    changed = condition(pod, "Ready").get("lastTransitionTime")
    return max(_started(pod), datetime.fromisoformat(changed)) if changed else _started(pod)


def _has_had_its_time(pod: Object, now: datetime, unready_for: timedelta) -> bool:
    # Until its startup probe passes, that probe's own limit applies.
    booting = any("running" in c["state"] and c.get("started") is False for c in _containers(pod))
    return not booting and now - _unready_since(pod) >= unready_for


def _loops(pod: Object, now: datetime) -> bool:
    def backs_off(container: Object) -> bool:
        if container["state"].get("waiting", {}).get("reason") == "CrashLoopBackOff":
            return True
        ended = container["state"].get("terminated")
        return bool(ended) and now - _started(pod) > STABLE_AFTER

    return any(each["restartCount"] >= CRASHES and backs_off(each) for each in _containers(pod))


def _trouble(pod: Object, now: datetime) -> str:
    waits = (each["state"].get("waiting", {}).get("reason") for each in _containers(pod))
    reason = next(filter(None, waits), condition(pod, "PodScheduled").get("reason"))
    if reason:
        return f"{name_of(pod)} is in {reason}"
    return f"{name_of(pod)} has not been ready for {spell(now - _unready_since(pod))}"


def _exit(pods: list[Object]) -> Exit | None:
    for container in (each for pod in pods for each in _containers(pod) if not each["ready"]):
        last = container["state"] | container.get("lastState", {})
        if "running" not in container["state"] and (ended := last.get("terminated")):
            return Exit(ended["exitCode"], out_of_memory=ended.get("reason") == "OOMKilled")
    return None
