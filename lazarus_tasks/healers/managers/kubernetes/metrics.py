"""What a workload's pods use, as the cluster's metrics server tells it."""

from collections.abc import Iterable

from lazarus_tasks.healers.gauges import NotMeasuredYet
from lazarus_tasks.healers.managers.base import ManagerError, Usage
from lazarus_tasks.healers.managers.kubernetes.access import METRICS
from lazarus_tasks.healers.managers.kubernetes.cluster import Cluster, Object, Refused
from lazarus_tasks.healers.managers.kubernetes.states import is_live, name_of


def of_largest(cluster: Cluster, selector: str, pods: list[Object]) -> Usage:
    path = f"/apis/{METRICS}/v1beta1/namespaces/{cluster.space}/pods"
    try:
        measured, _ = cluster.every(path, labelSelector=selector)
    except Refused as refusal:
        if refusal.status == 404:
            raise ManagerError("the cluster has no metrics server") from None
        raise
    # A pod that a remedy has replaced is still measured while it ends.
    live = {name_of(pod): pod for pod in pods if is_live(pod)}
    used = {
        name_of(each): [container["usage"] for container in each["containers"]]
        for each in measured
        if name_of(each) in live
    }
    if not used:
        raise NotMeasuredYet("the metrics server has no figures for its pods yet")
    memory, largest = max((_total(each, "memory"), name) for name, each in used.items())
    limits = [each["resources"].get("limits", {}) for each in live[largest]["spec"]["containers"]]
    limit = int(_total(limits, "memory")) if all("memory" in each for each in limits) else None
    return Usage(int(memory), limit, cpu_cores=max(_total(each, "cpu") for each in used.values()))


def _total(containers: Iterable[Object], figure: str) -> float:
    from kubernetes.utils import parse_quantity

    return float(sum(map(parse_quantity, (each[figure] for each in containers))))
