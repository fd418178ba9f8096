"""The manual against the code."""

import re
import tomllib

import pytest
import yaml

from tests.support import ROOT, settings_from
from tests.unit.docs.reference.commands import command_line
from tests.unit.docs.reference.markdown import anchor

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/*/README.md"))]
PAGES = [
    page
    for page in (*PAGES, *ROOT.glob("examples/README.md"))
    if "/." not in f"/{page.relative_to(ROOT)}"
]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_configuration_in_the_manual_loads(tmp_path, monkeypatch, text):
    written = yaml.safe_load(text)
    monkeypatch.setenv("ORDERS_MONGO_URL", "mongodb://localhost/orders")
    for variable in re.findall(r"\$\{(\w+_(?:TOKEN|PASSWORD))\}", text):
        monkeypatch.setenv(variable, f"the-value-of-{variable}")
    if "receivers" in written or "scrape_configs" in written:
        assert "7734" in text, "another program's configuration should point at Lazarus"
    else:
        assert settings_from(tmp_path, text).file


def test_each_command_in_the_manual_exists_with_its_options():
    known = command_line().commands
    used = re.findall(r"(?:^|`|\| )lazarus ([a-z][\w-]*)([^`\n#|]*)", MANUAL, re.M)
    assert len(used) > 50
    for name, rest in used:
        assert name in known, name
        flags = {flag for p in known[name].params for flag in (*p.opts, *p.secondary_opts)}
        for flag in re.findall(r"(?<!\S)--[\w-]+", rest.partition(" -- ")[0]):
            assert flag in flags | {"--help"}, f"lazarus {name} {flag}"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def leads_somewhere(folder, path, fragment):
    target = folder / path
    if not (target.exists() and fragment):
        return target.exists()
    return fragment in map(anchor, re.findall(r"^#+ (.*)", prose(target), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    assert [(p, f) for p, f in links if not leads_somewhere(page.parent, p or page.name, f)] == []


def test_every_page_that_the_code_names_exists():
    folders = ("lazarus_tasks", "config", "deploy", "bench", "drills", "examples", "workers")
    files = [
        ROOT / "docker-compose.yml",
        *(f for each in folders for f in (ROOT / each).rglob("*")),
    ]
    broken = [
        f"{file.relative_to(ROOT)}: {path}#{fragment}"
        for file in files
        if file.suffix in (".py", ".yaml", ".yml", ".js", ".html", ".service")
        for path, fragment in re.findall(r"(?<![/\w])(docs/[\w-]+\.md)#?([\w-]*)", file.read_text())
        if not leads_somewhere(ROOT, path, fragment)
    ]
    assert broken == []


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_layout_lists_the_packages_in_the_order_of_their_imports():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layout = (ROOT / "docs" / "architecture.md").read_text().partition("## Layout")[2]
    cells = re.findall(r"^\| (`.*?) \|", layout.partition("\n## ")[0], re.M)
    listed = re.findall(r"`(\w+)(?:/|\.py)`", " ".join(cells))
    assert listed == [*contracts["contracts"][0]["layers"], "client"]
