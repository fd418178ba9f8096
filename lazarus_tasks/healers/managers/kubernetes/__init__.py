"""Kubernetes, through its API. The official client, an optional extra, finds the credentials."""

from lazarus_tasks.healers.managers.kubernetes.cluster import Cluster
from lazarus_tasks.healers.managers.kubernetes.workload import Workload

__all__ = ["Cluster", "Workload"]
