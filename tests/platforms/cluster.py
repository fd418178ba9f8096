"""A real Kubernetes control plane on loopback. Its one node is a stand-in: see kubelet.py."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, suppress

import httpx
import yaml

from tests.support import free_port, tool, wait_for

_CONTROLLERS = "deployment,replicaset,statefulset,disruption,garbagecollector"
# Each with its group.
_USERS = {"admin": "system:masters", "lazarus": "none", "finder": "none", "measurer": "none"}


class Cluster:
    """`admin` may do anything, and the others nothing until a role is bound to them."""

    def __init__(self, folder):
        self.folder, self._running = folder, ExitStack()
        self._port = free_port()
        self._tokens = {user: secrets.token_hex(16) for user in _USERS}

    def __enter__(self):
        with ExitStack() as self._running:
            self._boot()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def _boot(self):
        folder, etcd, peers = self.folder, *(f"http://127.0.0.1:{free_port()}" for _ in "ab")
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
        making = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject)
        subprocess.run(
            [*making, "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        (folder / "tokens.csv").write_text(
            "".join(
                f"{self._tokens[user]},{user},{user},{group}\n" for user, group in _USERS.items()
            )
        )
        self._start(
            "etcd",
            "--unsafe-no-fsync",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        self.server = self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
        )
        self.api = self._running.enter_context(
            httpx.Client(
                base_url=f"https://127.0.0.1:{self._port}",
                headers={"Authorization": f"Bearer {self._tokens['admin']}"},
                verify=ssl.create_default_context(cafile=certificate),
                timeout=120,
                trust_env=False,
            )
        )
        wait_for(self._is_ready, 300, "the API server")
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig('admin')}",
            f"--controllers={_CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _is_ready(self):
        assert self.server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            return (
                self.api.get("/readyz").is_success
                and self.api.get("/api/v1/namespaces/default").is_success
            )

    def kubeconfig(self, user):
        path = self.folder / f"{user}.kubeconfig"
        server = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority": str(self.folder / "certificate.pem"),
        }
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        if not path.exists():
            path.write_text(yaml.safe_dump(config))
        return str(path)

    def kubectl(self, *arguments, input=None):
        own = (f"--kubeconfig={self.kubeconfig('admin')}", f"--cache-dir={self.folder}/cache")
        command = [tool("kubectl"), *own, *map(str, arguments)]
        environment = {"HOME": str(self.folder)}
        done = subprocess.run(command, input=input, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def apply(self, *things):
        self.kubectl("apply", "-f", "-", input="\n".join(map(json.dumps, things)))

    def allows(self, user, verb, need):
        resource, _, part = need.resource.partition("/")
        asked = {"namespace": "default", "verb": verb, "group": need.group, "name": need.name}
        asked |= {"resource": resource, "subresource": part}
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.api.post(path, json=review).json()["status"]["allowed"]

    def pods(self, app):
        """Less those that are ending."""
        found = self.api.get("/api/v1/pods", params={"labelSelector": f"app={app}"}).json()
        live = (pod for pod in found["items"] if "deletionTimestamp" not in pod["metadata"])
        return {pod["metadata"]["name"]: pod for pod in live}

    def _start(self, program, *arguments):
        with (self.folder / f"{program}.log").open("wb") as log:
            child = subprocess.Popen([tool(program), *arguments], stdout=log, stderr=log, env={})
        self._running.enter_context(child)
        self._running.callback(child.kill)
        return child
