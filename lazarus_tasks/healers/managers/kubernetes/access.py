"""The least that Lazarus must be allowed in a namespace."""

from typing import NamedTuple

import yaml

from lazarus_tasks.healers.managers.kubernetes.cluster import KINDS, Cluster

METRICS = "metrics.k8s.io"


class Need(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str = ""


_REPLICA_SETS = Need("apps", "replicasets", ("list",))
_PODS = (
    Need("", "pods", ("list",)),
    Need("", "pods/eviction", ("create",)),
    Need("", "pods/log", ("get",)),
)
# A discovery rule may come to select any workload.
NEEDS_OF_A_RULE = [
    *(Need("apps", f"{kind}s", ("get", "list", "patch")) for kind in KINDS),
    _REPLICA_SETS,
    *_PODS,
]


def needs_of(kind: str, name: str, with_usage: bool) -> list[Need]:
    return [
        Need("apps", f"{kind}s", ("get", "patch"), name),
        *([_REPLICA_SETS] if kind == "deployment" else ()),
        *_PODS,
        *([Need(METRICS, "pods", ("list",))] if with_usage else ()),
    ]


def missing(cluster: Cluster, needs: list[Need]) -> list[str]:
    denied = [
        f"{verb} {need.resource}" + f".{METRICS}" * (need.group == METRICS)
        for need in needs
        for verb in need.verbs
        if not _may(cluster, need, verb)
    ]
    if not denied:
        return []
    return [
        f"Lazarus may not {', '.join(denied)} in the namespace {cluster.space}. "
        f"Bind this role to its account:\n{_role(cluster.space, needs)}"
    ]


def _may(cluster: Cluster, need: Need, verb: str) -> bool:
    resource, _, part = need.resource.partition("/")
    asked = {"namespace": cluster.space, "group": need.group, "verb": verb, "name": need.name}
    review = {"spec": {"resourceAttributes": asked | {"resource": resource, "subresource": part}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return bool(cluster.ask("POST", path, json=review).json()["status"]["allowed"])


def _role(namespace: str, needs: list[Need]) -> str:
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": f"lazarus-{needs[0].name or 'discovery'}", "namespace": namespace},
        "rules": [
            {"apiGroups": [need.group], "resources": [need.resource], "verbs": list(need.verbs)}
            | ({"resourceNames": [need.name]} if need.name else {})
            for need in needs
        ],
    }
    return yaml.safe_dump(role, sort_keys=False, default_flow_style=None).rstrip()
