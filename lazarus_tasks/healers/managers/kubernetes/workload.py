"""A Deployment or a StatefulSet."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from lazarus_tasks.healers.base import Declined, HealError
from lazarus_tasks.healers.managers import listings
from lazarus_tasks.healers.managers.base import Found, Manager, ManagerError, Phase, State, Usage
from lazarus_tasks.healers.managers.kubernetes import access, metrics, releases, states
from lazarus_tasks.healers.managers.kubernetes.cluster import KINDS, Cluster, Object, Refused
from lazarus_tasks.healers.managers.kubernetes.states import name_of
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.settings.base import Interval

_SHORT = {"deploy": "deployment", "sts": "statefulset"}
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def _kind_and_name(workload: str) -> str:
    kind, _, name = workload.lower().partition("/")
    kind = _SHORT.get(kind, kind.removesuffix("s"))
    if (
        kind not in KINDS
        or not name[:1].isalnum()
        or not all(c.isalnum() or c in ".-" for c in name)
    ):
        raise ValueError("must be deployment/NAME or statefulset/NAME")
    return f"{kind}/{name}"


class Workload(Cluster, Manager):
    workload: Annotated[str, AfterValidator(_kind_and_name)]
    """`deployment/NAME` or `statefulset/NAME`."""
    unready_for: Interval = timedelta(minutes=2)
    """How long a pod that is not ready is left to Kubernetes."""

    @property
    def kind(self) -> str:
        return self.workload.partition("/")[0]

    @property
    def name(self) -> str:
        return self.workload.partition("/")[2]

    def identity(self, thing: str | None = None) -> tuple[object, ...]:
        return *super().identity(thing), self.namespace, self.context

    def describe(self) -> str:
        where = "".join(f" in {place}" for place in (self.namespace, self.context) if place)
        return (
            f"evict one bad pod of {self.workload}{where} within its disruption budget, "
            "or restart its rollout if no one pod is to blame"
        )

    def state(self, state_dir: Path) -> State:
        shared = ("kubernetes", self.kubeconfig, self.context, self.namespace, self.kind)
        return listings.state(shared, self.name, self._runs, self._ask_state)

    def restart(self, within: timedelta, state_dir: Path) -> str:
        workload, verdict = self._look()
        if verdict.state.phase in (Phase.CHANGING, Phase.STOPPED):
            raise Declined(f"it was not restarted, because {verdict.state.detail}", final=False)
        if verdict.hopeless:
            raise Declined(f"new pods would be no better: {verdict.hopeless}")
        # A StatefulSet's rollout never gets past a pod that is not ready.
        some = len(verdict.bad) < workload["spec"]["replicas"] or self.kind == "statefulset"
        if verdict.bad and (some or len(verdict.bad) == 1):
            return self._evict(verdict.bad[0])
        template = releases.template_of(workload)
        restarted = {releases.RESTARTED_AT: utcnow().isoformat()}
        template["metadata"]["annotations"] = (
            template["metadata"].get("annotations", {}) | restarted
        )
        self._roll_out(workload, template)
        return f"restarted the rollout of {self.workload}"

    def roll_back(self, release: str) -> str:
        workload = self._get()
        at_work = states.is_rolling_out(workload) and not states.is_stuck(workload)
        if at_work or workload["spec"].get("paused"):
            raise Declined(f"{self.workload} is in the middle of someone's rollout", final=False)
        kept = [s for s in self._replica_sets(workload) if releases.release_of(s) == release]
        if not kept:
            raise Declined(f"Kubernetes no longer has the revision of {release}")
        # The newest may still have its pods, which then need not be replaced.
        newest = max(kept, key=lambda each: each["metadata"]["creationTimestamp"])
        self._roll_out(workload, releases.template_of(newest))
        return f"rolled {self.workload} back to {release}"

    def logs(self, lines: int = 20) -> str:
        workload, verdict = self._look()
        for pod in (verdict.bad or self._pods(workload))[:1]:
            statuses = pod["status"].get("containerStatuses") or pod["spec"]["containers"]
            container = min(statuses, key=lambda each: each.get("ready", False))
            query = {"container": container["name"], "tailLines": lines}
            answer = self.ask("GET", self.core(f"pods/{name_of(pod)}/log"), params=query)
            return answer.body.decode(errors="replace").rstrip()
        return ""

    def usage(self) -> Usage:
        workload = self._get()
        return metrics.of_largest(self, _selector(workload), self._pods(workload))

    def missing_permissions(self, with_usage: bool) -> list[str]:
        if not (found := access.missing(self, access.needs_of(self.kind, self.name, with_usage))):
            self._get()
        return found

    def inventory(self) -> list[Found]:
        try:
            return super().inventory()
        except Refused as refusal:
            if refusal.status == 403 and (found := access.missing(self, access.NEEDS_OF_A_RULE)):
                raise ManagerError(found[0], final=True) from None
            raise

    def _ask_state(self) -> State:
        workload, verdict = self._look()
        return replace(verdict.state, release=releases.release_of(workload))

    def _get(self) -> Object:
        return dict(self.ask("GET", self.apps(f"{self.kind}s/{self.name}")).json())

    def _look(self) -> tuple[Object, states.Verdict]:
        answer = self.ask("GET", self.apps(f"{self.kind}s/{self.name}"))
        workload = answer.json()
        pods = self._pods(workload)
        return workload, states.judge(self.workload, workload, pods, answer.now, self.unready_for)

    def _pods(self, workload: Object) -> list[Object]:
        pods, _ = self.every(self.core("pods"), labelSelector=_selector(workload))
        # Labels alone may also fit the pods of a canary or of a job.
        owners = self._replica_sets(workload) if self.kind == "deployment" else [workload]
        return _owned_by(owners, pods)

    def _replica_sets(self, workload: Object) -> list[Object]:
        found, _ = self.every(self.apps("replicasets"), labelSelector=_selector(workload))
        return _owned_by([workload], found)

    def _evict(self, pod: Object) -> str:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name_of(pod)},
            # A StatefulSet's next pod has the same name.
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        try:
            self.ask("POST", self.core(f"pods/{name_of(pod)}/eviction"), json=eviction)
        except Refused as refusal:
            raise HealError(
                f"{name_of(pod)} was not evicted: {refusal}", final=refusal.final
            ) from None
        return f"evicted the pod {name_of(pod)}"

    def _roll_out(self, workload: Object, template: Object) -> None:
        """Refused if someone has changed the workload since it was read."""
        patch = [
            {
                "op": "test",
                "path": "/metadata/generation",
                "value": workload["metadata"]["generation"],
            },
            {"op": "replace", "path": "/spec/template", "value": template},
        ]
        headers = {"Content-Type": "application/json-patch+json"}
        self.ask("PATCH", self.apps(f"{self.kind}s/{self.name}"), json=patch, headers=headers)

    def _runs(self) -> listings.Runs:
        return {
            name_of(each): each["metadata"]["resourceVersion"]
            for each in self.every(self.apps(f"{self.kind}s"))[0]
            if each["status"].get("readyReplicas") == each["spec"]["replicas"]
        }


def _selector(workload: Object) -> str:
    selector = workload["spec"]["selector"]
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    terms += [
        _OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values", ())))
        for term in selector.get("matchExpressions", ())
    ]
    return ",".join(terms)


def _owned_by(owners: list[Object], things: list[Object]) -> list[Object]:
    ids = {owner["metadata"]["uid"] for owner in owners}
    return [
        thing
        for thing in things
        if any(owner["uid"] in ids for owner in thing["metadata"].get("ownerReferences", ()))
    ]
