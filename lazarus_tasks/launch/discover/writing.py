"""What runs, as the `targets` and `discover` of a configuration."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from graphlib import CycleError, TopologicalSorter
from typing import Any

import yaml

from lazarus_tasks.healers.managers.selection import kind_of
from lazarus_tasks.launch.discover import ports
from lazarus_tasks.launch.discover.survey import Running
from lazarus_tasks.settings.selected import target_name

_UNPROBED = {
    "docker": "A hang is noticed only if it has a HEALTHCHECK, or you add a probe.",
    "kubernetes": "A hang is noticed by its readiness probe.",
}


def sections(running: list[Running]) -> str:
    healed = [each for each in running if _has_autoheal(each)]
    named = _named([each for each in running if not _has_autoheal(each)])
    needs = _needs(named)
    with ThreadPoolExecutor(16) as pool:
        targets = list(pool.map(lambda name: _target(name, named[name], needs[name]), named))
    rules = [
        "\n# Containers with docker-autoheal's label are targets for as long as they exist.",
        "discover:",
        *(f"  - docker: {_flow(each.line('*'))}" for each in healed[:1]),
        '    labels: {autoheal: "true"}',
    ]
    return "\n".join(["targets:", *targets, *(rules if healed else ())]) + "\n"


def _has_autoheal(running: Running) -> bool:
    return (
        running.manager == "docker" and running.found.labels.get("autoheal", "").lower() == "true"
    )


def _named(running: list[Running]) -> dict[str, Running]:
    named: dict[str, Running] = {}
    for each in running:
        name = target_name(each.found.name)
        while name in named:
            name += f"-{each.manager}"
        named[name] = each
    return named


def _needs(named: dict[str, Running]) -> dict[str, list[str]]:
    by_name = {(each.manager, each.found.name): name for name, each in named.items()}
    by_port = {port: name for name, each in named.items() for _, port in each.found.ports}
    graph: dict[str, list[str]] = {name: [] for name in named}
    for name, each in named.items():
        declared = (by_name.get((each.manager, needed)) for needed in each.found.needs)
        called = map(by_port.get, sorted(ports.called(each.found.pid)))
        for other in filter(None, dict.fromkeys([*declared, *called])):
            try:
                TopologicalSorter(graph | {name: [*graph[name], other]}).prepare()
            except CycleError:
                continue
            graph[name].append(other)
    return graph


def _target(name: str, running: Running, needs: list[str]) -> str:
    return "\n    ".join([f"  {_flow(name)}:", *_keys(running, needs)])


def _keys(running: Running, needs: list[str]) -> Iterator[str]:
    kind = kind_of(running.found, ports.program(running.found.pid))
    yield f"kind: {kind}"
    yield f"{running.manager}: {_flow(running.line())}"
    addresses = ports.addresses(running.found.ports)
    # Redis takes an HTTP request for an attack, and says so in its log.
    if kind == "service" and (url := ports.health_url(addresses)):
        yield f'probe: {{http: "{url}"}}'
    # Docker's proxy accepts a connection whether or not the container does.
    elif addresses and running.manager != "docker":
        yield f'probe: {{tcp: "{addresses[0]}"}}    # shows that it listens, not that it answers'
    else:
        yield f"# {_UNPROBED.get(running.manager, 'Add a probe, or a hang will not be noticed.')}"
    if needs:
        yield f"dependsOn: {_flow(needs)}"
    yield "watch: 5s"


def _flow(value: Any) -> str:
    """Names come from outside, so YAML does the quoting."""
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10_000)
    return text.strip()[1:-1]
