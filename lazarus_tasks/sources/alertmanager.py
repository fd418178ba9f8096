"""Alertmanager's webhook: a firing alert is an event, a resolved one a RECOVERED signal."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

from lazarus_tasks.model.enums import Severity, SignalType
from lazarus_tasks.sources.compression import check_count
from lazarus_tasks.sources.events import BadEvent, parse_json
from lazarus_tasks.sources.labels import Reports, error_type, first, mapping, moment, severity, text

_COMMON_SEVERITIES = {"page": Severity.CRITICAL, "none": Severity.INFO}
# What Grafana sends when a query fails, or finds nothing.
_BLIND = ("DatasourceError", "DatasourceNoData")


def read_webhook(body: bytes, most: int) -> Reports:
    # Far too many are refused unparsed. The margin is for a label that is itself called `labels`.
    check_count(body.count(b'"labels"') // 3, most)
    return read_alerts(parse_json(body), most)


def read_alerts(body: Any, most: int = 10_000) -> Reports:
    alerts = body.get("alerts") if isinstance(body, dict) else None
    if not isinstance(alerts, list):
        raise BadEvent(
            "alerts: is required; this route takes Alertmanager's webhook, and /ingest takes events"
        )
    check_count(len(alerts), most)
    reports = Reports()
    for index, alert in enumerate(alerts):
        if not isinstance(alert, dict) or not mapping(alert.get("labels")):
            reports.problems.append(f"alerts[{index}]: must be an object with labels")
        elif _is_heartbeat(alert):
            if (alert.get("status") or body.get("status")) != "resolved":
                reports.signals.append({**_identity(alert), "type": SignalType.HEARTBEAT})
        # A firing group also carries its resolved alerts, so the alert's own status comes first.
        elif (alert.get("status") or body.get("status")) == "resolved":
            ended = moment(alert.get("endsAt"))
            signal = {**_identity(alert), "type": SignalType.RECOVERED, "occurredAt": ended}
            reports.signals.append(signal)
        else:
            reports.events.append(_event(alert))
    if left_out := first(body, "truncatedAlerts").lstrip("0"):
        reports.problems.append(f"Alertmanager left out {left_out} alerts; set max_alerts to 0")
    return reports


def _is_heartbeat(alert: dict[str, Any]) -> bool:
    """An alert that always fires, to show that alerting works."""
    labels = mapping(alert["labels"])
    by_name = first(labels, "alertname").lower() in ("watchdog", "deadmansswitch")
    harmless = first(labels, "severity").lower() in ("", "none", "info")
    return first(labels, "lazarus") == "heartbeat" or (by_name and harmless)


def ends(reports: Reports) -> dict[str, str]:
    """When each resolved alert ended, by the id that it had while it fired."""
    return {signal["id"]: str(signal["occurredAt"]) for signal in reports.signals if signal["id"]}


def mark_refired(reports: Reports, ended: dict[str, str], now: datetime) -> None:
    """An alert that timed out while Prometheus was away comes back with its old `startsAt`."""
    for event in reports.events:
        if end := ended.get(event["id"]):
            event |= {"id": f"alert-{_digest([event['id'], end])}", "occurredAt": now}


def _identity(alert: dict[str, Any]) -> dict[str, Any]:
    """What a firing alert and its resolution have in common."""
    labels, started = mapping(alert["labels"]), moment(alert.get("startsAt"))
    name = first(alert, "fingerprint") or _digest(sorted(labels.items()))
    if labels.get("alertname") in _BLIND:
        # It has the labels of the rule that could not be judged, which must select no target.
        labels = {
            "alertname": labels["alertname"],
            "severity": labels.get("severity"),
            "rule": labels,
        }
    return {
        # Alertmanager repeats an unchanged alert, and each peer of a cluster may send it.
        "id": f"alert-{_digest([name, started])}" if started else None,
        "component": first(labels, "component", "service", "app", "job", "alertname") or "unknown",
        "instance": first(labels, "instance", "pod"),
        "environment": first(labels, "environment", "env"),
        "fingerprint": name,
        "context": labels,
    }


def _event(alert: dict[str, Any]) -> dict[str, Any]:
    identity, annotations = _identity(alert), mapping(alert.get("annotations"))
    labels, started = identity["context"], moment(alert.get("startsAt"))
    said = [text(annotations.get(key)) for key in ("summary", "description", "message")]
    if labels.get("alertname") in _BLIND:
        said = [f"Grafana cannot judge the rule {first(labels['rule'], 'rulename')}".strip()]
    parts = dict.fromkeys([first(labels, "alertname") or "Alert", *said])
    level = first(labels, "severity").lower()
    links = {"generatorURL": text(alert.get("generatorURL")) or None}
    return {
        **identity,
        "type": error_type(labels),
        "severity": _COMMON_SEVERITIES.get(level) or severity(level),
        "message": ": ".join(filter(None, parts)),
        "context": {
            **labels,
            **links,
            "annotations": annotations or None,
            "resolvedBySender": True,
        },
        "occurredAt": started,
        "tags": ["alertmanager"],
    }


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()
