"""A Deployment's releases are its pod templates, which its ReplicaSets keep."""

import hashlib
import json
from copy import deepcopy

from lazarus_tasks.healers.managers.kubernetes.cluster import Object

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def template_of(holder: Object) -> Object:
    """Of a Deployment or a ReplicaSet, in the form that a Deployment takes."""
    template: Object = deepcopy(holder["spec"]["template"])
    template["metadata"].get("labels", {}).pop("pod-template-hash", None)
    return template


def release_of(holder: Object) -> str:
    """Its first image and a digest. A restart makes a new revision, but not a new release."""
    template = template_of(holder)
    annotations = template["metadata"].pop("annotations", {})
    annotations.pop(RESTARTED_AT, None)
    digest = hashlib.sha256(json.dumps([template, annotations], sort_keys=True).encode())
    return f"{template['spec']['containers'][0]['image']} ({digest.hexdigest()[:8]})"
