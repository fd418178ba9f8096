"""A stand-in for the kubelet and the metrics server. It runs nothing.

It writes the status that a pod would have, and answers the API server's requests for a pod's log
and figures. An image's tag says how its pods behave: `good`, `greedy`, `hung`, `slow`, `crash` or
`oom`. A test gives one pod another behaviour through `faults`.
"""

import json
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.platforms.guest import PATIENCE
from tests.support import wait_for

METRICS = "metrics.k8s.io/v1beta1"
_PODS = "/api/v1/namespaces/default/pods"


class Kubelet(threading.Thread):
    def __init__(self, cluster):
        super().__init__(daemon=True)
        self._cluster, self._api, self._stopping = cluster, cluster.api, threading.Event()
        # By the pod's uid.
        self.faults, self._written = {}, {}
        # By its name. As with a real metrics server, a pod's figures outlast its replacement.
        self._seen, self.scrapes = {}, True

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Requests)
        tls, folder = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._cluster.folder
        tls.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
        self._server.socket = tls.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        self._server.answer = self._answer
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
        }
        node = {"metadata": {"name": "node"}, "status": status}
        self._api.post("/api/v1/nodes", json=node).raise_for_status()
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        self._server.shutdown()
        self._server.server_close()

    def serve_metrics(self):
        """Until now, the cluster has had no metrics server."""
        service = {"namespace": "default", "name": "metrics", "port": self._server.server_port}
        self._cluster.kubectl(
            "create", "service", "externalname", "metrics", "--external-name=127.0.0.1"
        )
        group, version = METRICS.split("/")
        spec = {"group": group, "version": version, "service": service}
        spec |= {"insecureSkipTLSVerify": True, "groupPriorityMinimum": 1, "versionPriority": 1}
        self._api.post(
            "/apis/apiregistration.k8s.io/v1/apiservices",
            json={"metadata": {"name": f"{version}.{group}"}, "spec": spec},
        ).raise_for_status()
        wait_for(lambda: self._api.get(f"/apis/{METRICS}").is_success, PATIENCE)

    def run(self):
        while not self._stopping.wait(0.25):
            with suppress(httpx.TransportError):
                for pod in self._api.get(_PODS).json().get("items", ()):
                    self._tend(pod)

    def _tend(self, pod):
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        behaviour = self.faults.get(uid) or pod["spec"]["containers"][0]["image"].split(":")[-1]
        if "deletionTimestamp" in pod["metadata"]:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
            self._api.request("DELETE", f"{_PODS}/{name}", json=options)
        elif "nodeName" not in pod["spec"]:
            binding = {"metadata": {"name": name}, "target": {"name": "node"}}
            self._api.post(f"{_PODS}/{name}/binding", json=binding)
        elif self._written.get(uid) != behaviour:
            self._seen[name] = pod["metadata"]["labels"]["app"], behaviour
            pod["status"] = _status(pod, behaviour)
            if self._api.put(f"{_PODS}/{name}/status", json=pod).is_success:
                self._written[uid] = behaviour

    def _answer(self, path, query):
        if path.startswith("/containerLogs/default/"):
            name = path.split("/")[3]
            lines = [*(f"line {n}" for n in range(100)), f"{name} is {self._seen[name][1]}"]
            return "\n".join(lines[-int(query["tailLines"]) :]) + "\n"
        if path == f"/apis/{METRICS}":
            pods = {"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}
            listing = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": METRICS}
            return json.dumps(listing | {"resources": [pods]})
        if path == f"/apis/{METRICS}/namespaces/default/pods":
            items = [
                _figures(name, behaviour)
                for name, (app, behaviour) in self._seen.copy().items()
                if self.scrapes and query["labelSelector"] == f"app={app}"
            ]
            return json.dumps({"metadata": {}, "items": items})
        return None


class _Requests(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        text = self.server.answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(200 if text else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write((text or "").encode())

    def log_message(self, *_):
        pass


def _figures(name, behaviour):
    memory, cpu = ("460800Ki", "1500000000n") if behaviour == "greedy" else ("50Mi", "20m")
    container = {"name": "app", "usage": {"memory": memory, "cpu": cpu}}
    return {"metadata": {"name": name}, "containers": [container]}


def _status(pod, behaviour):
    ready, (spec,) = behaviour in ("good", "greedy"), pod["spec"]["containers"]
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
