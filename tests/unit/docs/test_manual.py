"""The manual against the code."""

import re
import shlex
import subprocess

import pytest
import yaml

from lazarus_tasks.settings import pipeline
from lazarus_tasks.settings.load import SHIPPED
from lazarus_tasks.settings.schema import Logging, Settings, healer_kinds
from lazarus_tasks.settings.scripts import ScriptHealing
from tests.support import ROOT, settings_from
from tests.unit.docs import commands

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/*/README.md"))]
PAGES = [
    page
    for page in (*PAGES, *ROOT.glob("examples/README.md"))
    if "/." not in f"/{page.relative_to(ROOT)}"
]
MANUAL = "\n".join(page.read_text() for page in PAGES)
REFERENCE = (ROOT / "docs" / "configuration.md").read_text()
SECTIONS = {
    "server": pipeline.Server,
    "ingestion": pipeline.Ingestion,
    "detection": pipeline.Detection,
    "decision": pipeline.Decision,
    "healing": pipeline.Healing,
    "circuitBreaker": pipeline.CircuitBreaker,
    "retention": pipeline.Retention,
    "storage": pipeline.Storage,
    "logging": Logging,
}


def keys_of(section):
    section.model_rebuild()
    return {field.alias or name for name, field in section.model_fields.items()}


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def test_the_command_reference_is_current():
    assert commands.PAGE.read_text() == commands.render(), "run: python -m tests.unit.docs.commands"


def test_the_reference_has_every_key_with_its_default():
    rows = dict(re.findall(r"^\| `(\w+\.\w+)` \| `([^`]*)` \|", REFERENCE, re.M))
    defaults = yaml.safe_load((SHIPPED / "default.yaml").read_text())
    for name, section in SECTIONS.items():
        for key in keys_of(section) - keys_of(ScriptHealing):
            assert f"`{name}.{key}`" in REFERENCE
            if key in defaults.get(name, {}):
                assert yaml.safe_load(rows[f"{name}.{key}"]) == defaults[name][key], key
    assert [key for key in keys_of(Settings) if f"`{key}" not in REFERENCE] == []


def test_every_key_of_every_kind_is_in_the_manual():
    keys = {key for kind in healer_kinds().values() for key in keys_of(kind.load())}
    assert [key for key in keys | keys_of(ScriptHealing) if f"`{key}" not in MANUAL] == []


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_configuration_in_the_manual_loads(tmp_path, monkeypatch, text):
    written = yaml.safe_load(text)
    monkeypatch.setenv("ORDERS_MONGO_URL", "mongodb://localhost/orders")
    for variable in re.findall(r"\$\{(\w+_TOKEN)\}", text):
        monkeypatch.setenv(variable, f"the-value-of-{variable}")
    if "receivers" in written or "scrape_configs" in written:
        assert "7734" in text, "another program's configuration should point at Lazarus"
    else:
        assert settings_from(tmp_path, text).file


def test_each_command_in_the_manual_exists_with_its_options():
    known = commands.commands()
    used = re.findall(r"(?:^|`|\| )lazarus ([a-z][\w-]*)([^`\n#|]*)", MANUAL, re.M)
    assert len(used) > 50
    for name, rest in used:
        assert name in known, name
        flags = {flag for p in known[name].params for flag in (*p.opts, *p.secondary_opts)}
        for flag in re.findall(r"(?<!\S)--[\w-]+", rest.partition(" -- ")[0]):
            assert flag in flags | {"--help"}, f"lazarus {name} {flag}"


@pytest.mark.parametrize("text", blocks("sh"))
def test_each_shell_example_parses(text):
    assert shlex.split(text, comments=True)
    assert subprocess.run(["sh", "-n"], input=text, text=True).returncode == 0


def test_every_link_leads_somewhere_and_every_page_is_linked():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [
                    re.sub(r"\]\(.*?\)|[^\w -]", "", each).replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
