"""The tables of configuration keys, from the settings models and config/."""

import yaml

from lazarus_tasks.healers import Healer
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.settings import notifications
from lazarus_tasks.settings.load import SHIPPED
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.settings.probe import Probe
from lazarus_tasks.settings.schema import Settings, healer_kinds
from lazarus_tasks.settings.scope import Route
from lazarus_tasks.settings.scripts import ScriptSettings
from lazarus_tasks.settings.target import Target
from tests.unit.docs.reference import fields
from tests.unit.docs.reference.markdown import anchor, code, table

DEFAULTS = yaml.safe_load((SHIPPED / "default.yaml").read_text())
# Lazarus fills these in itself.
NEVER_WRITTEN = {(Target, "name"), (Probe, "also")}
# The keys that several kinds or types share are listed once, under these headings.
SHARED = {
    Healer: "Every target",
    Restartable: "Targets that can be restarted",
    notifications.Channel: "Every channel",
}
HEADINGS = {Route: "A channel's `match`", Step: "A step"}
# What most readers look for comes first.
FIRST = ("targets", "discover", "hosts", "groups", "ladders", "safety_rules", "notifications")
COLUMNS = ("Key", "Type", "Default", "Meaning")
# A section with more keys than this gets a table of its own.
MOST_INLINE = 5


class Tables:
    """Each section is described once, and a later use of it links to that place."""

    def __init__(self):
        self.parts = []
        self.described = {}

    def add(self, heading, section, introduction, path="", shipped=None, inherited=None):
        self.described.setdefault(section, f"[{heading}](#{anchor(heading)})")
        later = []
        rows = list(self.rows(section, path, shipped or {}, inherited, heading, later))
        self.parts += [f"#### {heading}\n", f"{introduction}\n"]
        self.parts += [table(COLUMNS, rows)] if rows else []
        for title, key, inner in later:
            self.add(title, inner, f"These keys stand under `{key}` in {self.described[section]}.")

    def rows(self, section, path, shipped, inherited, heading, later):
        for name, field in written_fields(section, inherited).items():
            key, text = f"{path}{field.alias}", fields.meaning(section, name)
            inner, steps = fields.nested(field.annotation)
            value, below = shipped.get(field.alias), ()
            if inner is notifications.Channel:
                text += " See [Every channel](#every-channel)."
            elif inner in self.described:
                text += f" Its keys are listed under {self.described[inner]}."
            elif inner and len(written_fields(inner)) > MOST_INLINE:
                title = HEADINGS.get(inner, f"`{key.rpartition('].')[2]}`")
                self.described[inner] = f"[{title}](#{anchor(title)})"
                later.append((title, key, inner))
                text += f" Its keys are listed under {self.described[inner]}."
            elif inner:
                self.described[inner] = f"[`{key}`](#{anchor(heading)})"
                below = self.rows(inner, f"{key}{steps}.", value or {}, None, heading, later)
            default = "" if inner and value else fields.default(field, value)
            yield f"`{key}`", fields.type_name(field.annotation, field.metadata), default, text
            yield from below

    def add_variant(self, heading, section, introduction=""):
        bases = [each for each in SHARED if issubclass(section, each) and each is not section]
        if bases and not introduction:
            links = " and ".join(self.described[each] for each in bases)
            more = ", and these" if written_fields(section, bases[-1]) else ""
            introduction = f"It takes the keys under {links}{more}."
        self.add(heading, section, introduction, inherited=bases[-1] if bases else None)


def written_fields(section, inherited=None):
    shared = inherited and {n: fields.meaning(inherited, n) for n in fields.fields_of(inherited)}
    return {
        name: field
        for name, field in fields.fields_of(section).items()
        if not any(issubclass(section, owner) and name == own for owner, own in NEVER_WRITTEN)
        and not (shared and shared.get(name) == fields.meaning(section, name))
    }


def kinds():
    ours = (point for point in healer_kinds().values() if point.module.startswith("lazarus_tasks"))
    return {point.name: point.load() for point in sorted(ours, key=lambda point: point.name)}


def render():
    tables, rows, parts = Tables(), [], {}
    top = fields.fields_of(Settings)
    for name in sorted(top, key=lambda name: name in ScriptSettings.model_fields):
        field, text = top[name], fields.meaning(Settings, name)
        key, shipped = field.alias, DEFAULTS.get(field.alias)
        inner, steps = fields.nested(field.annotation)
        if not inner:
            kind = fields.type_name(field.annotation, field.metadata)
            rows.append((f"`{key}`", kind, fields.default(field, shipped), text))
            continue
        tables.parts = parts[name] = []
        if inner is Target:
            tables.parts += ["### `targets`\n", f"{text}\n"]
            _targets(tables)
        else:
            tables.add(f"`{key}`", inner, text, f"{key}{steps}.", None if steps else shipped)
            tables.parts[0] = f"### `{key}`\n"
        if inner is notifications.Notifications:
            _channels(tables)
    sections = (part for name in dict.fromkeys((*FIRST, *parts)) for part in parts.get(name, ()))
    return "\n".join(["### Top-level keys\n", table(COLUMNS, rows), *sections])


def _targets(tables):
    tables.add_variant(SHARED[Healer], Healer, "These keys stand under `targets.NAME`.")
    names = code(name for name, kind in kinds().items() if issubclass(kind, Restartable))
    tables.add_variant(SHARED[Restartable], Restartable, f"The kinds {names} take these keys.")
    for name, kind in kinds().items():
        tables.add_variant(f"`kind: {name}`", kind)


def _channels(tables):
    introduction = "These keys stand in each entry of `notifications.channels`."
    tables.add_variant(SHARED[notifications.Channel], notifications.Channel, introduction)
    for name, channel in notifications._TYPES.items():
        tables.add_variant(f"`type: {name}`", channel)


def render_error_types():
    rules = yaml.safe_load((SHIPPED / "safety-rules.yaml").read_text())["safetyRules"]
    rows = []
    for kind in sorted(ErrorType):
        rule = rules[kind.name]
        levels = [f"{o['safety']} if `{o['condition']}`" for o in rule.get("overrides", ())]
        ladder = "; ".join(map(_rung, DEFAULTS["ladders"].get(kind, ())))
        rows.append((f"`{kind}`", ", or ".join([rule["default"], *levels]), ladder))
    return table(("Type", "Safety level", "Ladder"), rows)


def _rung(rung):
    options = rung if isinstance(rung, dict) else {"do": rung}
    steps = options["do"] if isinstance(options["do"], list) else [options["do"]]
    notes = [f"{key}: {value}" for key, value in options.items() if key != "do"]
    return code(steps, " + ") + (f" ({', '.join(notes)})" if notes else "")
