"""Which of the things that a manager runs a discovery rule selects."""

import re
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase

from lazarus_tasks.healers.managers.base import Found
from lazarus_tasks.healers.managers.managed import Managed
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.settings.discovery import Rule
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import TUNABLE, Selected, target_name

# Restarting one of these cuts a person off, or takes everything under it along.
_VITAL_UNITS = (
    *("systemd-*", "dbus*", "polkit", "ssh", "sshd", "ssh@*", "sshd@*", "*getty*", "user@*"),
    *("NetworkManager*", "networking", "wpa_supplicant", "tailscaled", "gdm*", "sddm", "lightdm"),
    *("docker", "containerd", "crio", "podman", "kubelet", "k3s*", "supervisor", "supervisord"),
)
_DATABASES = re.compile(
    r"(postgres(ql)?|postgis|mysqld?|mariadbd?|mongo(d|db)?|(redis|valkey)(-server)?)([:@].*)?"
)


def select_now(settings: Settings, rule: Rule, before: Sequence[Selected] = ()) -> list[Selected]:
    """Raises ManagerError."""
    example = settings.declare(rule.example())
    assert isinstance(example, Managed) and example.manager
    return select(rule, example.manager.inventory(), before, utcnow())


def select(
    rule: Rule, inventory: Sequence[Found], before: Sequence[Selected], now: datetime
) -> list[Selected]:
    """Only what has been seen running, since an old failure may be that of a job or a trial."""
    known, there = {each.name for each in before}, {found.name for found in inventory}
    chosen = [
        Selected(
            name=found.name,
            kind=kind_of(found),
            tuning={k: v[:100] for k in TUNABLE if (v := found.labels.get(f"lazarus.{k}"))},
            needs=sorted(found.needs),
            part_of=found.part_of,
        )
        for found in inventory
        if (found.running or found.name in known) and _fits(rule, found)
    ]
    gone = (
        each.model_copy(update={"gone_since": each.gone_since or now})
        for each in before
        if each.name not in there and now - (each.gone_since or now) < rule.forget_after
    )
    return sorted([*chosen, *gone], key=lambda each: each.name)


def kind_of(found: Found, program: str = "") -> str:
    """A database is never restarted merely because its clients time out."""
    names = (target_name(found.name), found.image.rpartition("/")[2], program)
    return "database" if any(map(_DATABASES.fullmatch, names)) else "service"


def is_off_limits(found: Found) -> bool:
    name = target_name(found.name)
    vital = found.name.endswith(".service") and any(fnmatchcase(name, p) for p in _VITAL_UNITS)
    return (
        vital or name == "lazarus" or found.labels.get("lazarus.enable", "true").lower() != "true"
    )


def _fits(rule: Rule, found: Found) -> bool:
    def named(pattern: str) -> bool:
        names = (found.name, target_name(found.name), found.part_of)
        return any(name and fnmatchcase(name, pattern) for name in names)

    labelled = all(
        key in found.labels and fnmatchcase(found.labels[key].lower(), wanted.lower())
        for key, wanted in rule.labels.items()
    )
    excluded = is_off_limits(found) or any(map(named, rule.exclude))
    return named(rule.pattern) and labelled and not excluded
