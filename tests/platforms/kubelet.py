"""A stand-in for the kubelet. It runs nothing, and writes the status that a pod would have.

An image's tag says how its pods behave: `good`, `hung`, `slow`, `crash` or `oom`. A test gives one
pod another behaviour through `faults`.
"""

import threading
from contextlib import suppress
from datetime import UTC, datetime

import httpx


class Kubelet(threading.Thread):
    def __init__(self, cluster):
        super().__init__(daemon=True)
        self._api, self._stopping = cluster.api, threading.Event()
        # By the pod's uid.
        self.faults, self._written = {}, {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        while not self._stopping.wait(0.25):
            with suppress(httpx.TransportError):
                for pod in self._api.get("/api/v1/namespaces/default/pods").json().get("items", ()):
                    self._report(pod)

    def _report(self, pod):
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        behaviour = self.faults.get(uid) or pod["spec"]["containers"][0]["image"].split(":")[-1]
        if self._written.get(uid) != behaviour:
            pod["status"] = _status(pod, behaviour)
            path = f"/api/v1/namespaces/default/pods/{name}/status"
            if self._api.put(path, json=pod).is_success:
                self._written[uid] = behaviour


def _status(pod, behaviour):
    ready, (spec,) = behaviour.startswith("good"), pod["spec"]["containers"]
    container = {
        "name": spec["name"],
        "image": spec["image"],
        "ready": ready,
        "started": behaviour != "slow",
        "restartCount": 0,
        "state": {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}},
    }
    if behaviour in ("crash", "oom"):
        code, reason = (1, "Error") if behaviour == "crash" else (137, "OOMKilled")
        container |= {
            "started": False,
            "restartCount": 4,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": code, "reason": reason}},
        }
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
    return pod["status"] | {
        "phase": "Running",
        "conditions": [condition],
        "containerStatuses": [container],
    }
