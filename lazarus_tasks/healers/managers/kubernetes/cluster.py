"""The way to one namespace of a cluster, and what runs there."""

import os
import ssl
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from lazarus_tasks.healers.managers import http
from lazarus_tasks.healers.managers.base import Connection, Found, ManagerError
from lazarus_tasks.settings.base import LocalPath

if TYPE_CHECKING:
    import httpx

Object = dict[str, Any]

KINDS = ("deployment", "statefulset")
_PAGE = 500
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Refused(ManagerError):
    def __init__(self, answer: http.Answer) -> None:
        said = f"{answer.who} answered: {answer.message()}"
        hint = "; `lazarus check` prints the role that it needs" if answer.status == 403 else ""
        super().__init__(said + hint, final=answer.status == 403)
        self.status = answer.status


@dataclass(frozen=True)
class _Session:
    client: "httpx.Client"
    # The official client's, which renews tokens.
    configuration: Any
    namespace: str
    context: str | None


class Cluster(Connection):
    subject = "workload"
    namespace: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*\Z")] | None = None
    """The workload's namespace. The default is that of the context, or of Lazarus's own pod."""
    context: str | None = None
    """The kubeconfig's context. The default is its current one."""
    kubeconfig: LocalPath | None = None
    """The file with the credentials. By default they come from `KUBECONFIG`, `~/.kube/config` or
    the pod's service account, in that order."""

    @property
    def space(self) -> str:
        return self.namespace or self._session().namespace

    @property
    def context_in_use(self) -> str | None:
        return self._session().context

    def inventory(self) -> list[Found]:
        return [
            Found(
                f"{kind}/{item['metadata']['name']}",
                item["metadata"].get("labels", {}) | item["metadata"].get("annotations", {}),
                running=item["spec"]["replicas"] > 0,
                image=item["spec"]["template"]["spec"]["containers"][0]["image"],
            )
            for kind in KINDS
            for item in self.every(self.apps(f"{kind}s"))[0]
            # Its operator restarts it, and would undo whatever Lazarus changed.
            if not item["metadata"].get("ownerReferences")
        ]

    def apps(self, path: str) -> str:
        return f"/apis/apps/v1/namespaces/{self.space}/{path}"

    def core(self, path: str) -> str:
        return f"/api/v1/namespaces/{self.space}/{path}"

    def every(self, path: str, **query: str) -> tuple[list[Object], datetime]:
        """All pages of a list, and the cluster's time. A page that fails fails the whole."""
        items: list[Object] = []
        while True:
            answer = self.ask("GET", path, params=query | {"limit": _PAGE})
            page = answer.json()
            items += page["items"]
            if not (more := page["metadata"].get("continue")):
                return items, answer.now
            query["continue"] = more

    def ask(self, method: str, path: str, **options: Any) -> http.Answer:
        session = self._session()
        who, headers = f"Kubernetes at {session.configuration.host}", options.pop("headers", {})
        if token := session.configuration.auth_settings().get("BearerToken", {}).get("value"):
            headers["Authorization"] = token.strip()
        if name := session.configuration.tls_server_name:
            options["extensions"] = {"sni_hostname": name}
        seconds = self.timeout.total_seconds()
        answer = http.request(
            session.client, who, method, path, seconds, headers=headers, **options
        )
        if answer.status == 401:
            # The credentials may have been renewed in their file.
            _session.cache_clear()
        if answer.status >= 400:
            raise Refused(answer)
        return answer

    def _session(self) -> _Session:
        return _session(self.kubeconfig or find_kubeconfig(), self.context, os.getpid())


def find_kubeconfig() -> str | None:
    usual = Path.home() / ".kube" / "config"
    return os.environ.get("KUBECONFIG") or (str(usual) if os.path.exists(usual) else None)  # noqa: PTH110


@cache
def _session(kubeconfig: Path | str | None, context: str | None, _pid: int) -> _Session:
    import httpx

    try:
        configuration, namespace, context = _credentials(kubeconfig, context)
        tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        # Many clusters' own authorities lack extensions that Python 3.13 began to insist on.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not configuration.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if configuration.cert_file:
            tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    except ImportError:
        raise ManagerError("Kubernetes needs `pip install 'lazarus-tasks[kubernetes]'`") from None
    except Exception as error:
        # The client lets through whatever its YAML parser or a credential plugin raises.
        where = kubeconfig or "this pod's service account"
        raise ManagerError(f"no credentials for Kubernetes in {where}: {error}") from None
    client = httpx.Client(
        base_url=configuration.host, verify=tls, proxy=configuration.proxy, trust_env=False
    )
    return _Session(client, configuration, namespace, context)


def _credentials(kubeconfig: Path | str | None, context: str | None) -> tuple[Any, str, str | None]:
    import importlib

    client, config = (importlib.import_module(f"kubernetes.{m}") for m in ("client", "config"))
    configuration = client.Configuration()
    configuration.proxy = None
    if kubeconfig is None:
        config.load_incluster_config(configuration)
        return configuration, _OWN_NAMESPACE.read_text(encoding="utf-8").strip(), None
    config.load_kube_config(str(kubeconfig), context, configuration, persist_config=False)
    contexts, current = config.list_kube_config_contexts(str(kubeconfig))
    chosen = next(each for each in contexts if each["name"] == (context or current["name"]))
    return configuration, chosen["context"].get("namespace", "default"), chosen["name"]
