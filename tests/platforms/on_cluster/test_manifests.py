"""deploy/kubernetes.yaml, on a real API server. No pod of it runs."""

import json

from lazarus_tasks.healers.managers.kubernetes.access import NEEDS_OF_A_RULE, needs_of
from lazarus_tasks.settings.schema import healer_kinds
from tests.platforms.guest import PATIENCE
from tests.support import ROOT, settings_from, wait_for


def test_the_manifests_are_accepted_and_cover_every_role(cluster, tmp_path):
    said = cluster.kubectl("apply", "--validate=strict", "-f", ROOT / "deploy" / "kubernetes.yaml")
    assert "Warning" not in said

    def get(*what):
        return json.loads(cluster.kubectl("get", "-n", "lazarus", "-o", "json", *what))

    workers = {*healer_kinds(), "intake", "pipeline", "notify"} - {"external"}
    roles = {("worker", role) for role in workers} | {("scheduler",), ("serve", "--host")}
    # The namespace admits only pods that meet the restricted security standard.
    wait_for(lambda: len(get("pods")["items"]) == len(roles), PATIENCE)
    assert {tuple(p["spec"]["containers"][0]["args"][:2]) for p in get("pods")["items"]} == roles
    assert settings_from(tmp_path, get("configmap/lazarus")["data"]["lazarus.yaml"]).discover

    for need in [*needs_of("deployment", "web", with_usage=True), *NEEDS_OF_A_RULE]:
        for verb in need.verbs:
            assert cluster.allows("system:serviceaccount:lazarus:lazarus", verb, need), need
