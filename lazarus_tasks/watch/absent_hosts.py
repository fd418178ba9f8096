"""Which hosts with a token to page about: each by itself, or all at once if many go together."""

from collections.abc import Collection

from lazarus_tasks.settings.schema import Settings

PART, MANY = "host ", "link to many hosts"


def problems(
    settings: Settings, known: Collection[str], here: Collection[str], told: Collection[str]
) -> dict[str, str | None]:
    """The collections hold parts, such as `host web-2`. One that is left out is not judged."""
    ran = [host for host in settings.hosts if PART + host in known]
    found: dict[str, str | None] = {PART + host: None for host in ran if PART + host in here}
    # With no server they cannot be heard, and the server has its own page.
    if not ran or "server" not in here:
        return found
    lost = [host for host in ran if PART + host not in here and PART + host not in told]
    if len(lost) >= settings.decision.wide_after:
        advice = "See to the proxy in front of Lazarus, its certificate, and the network."
        return found | {MANY: f"{len(lost)} hosts are not heard: {listed(lost)}. {advice}"}
    return found | {MANY: None} | {PART + host: _advice(settings, host) for host in lost}


def _advice(settings: Settings, host: str) -> str:
    names = [name for name, target in settings.targets.items() if target.host == host]
    return (
        f"Nothing is heard of {listed(names) or 'it'}, and nothing there is healed. Pages about "
        f"its targets wait until it is back. See whether {host} is up, whether `lazarus host` "
        "runs there, and what its log says."
    )


def listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
