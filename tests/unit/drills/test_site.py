"""The site drill's configuration keeps to its rules, and its verdict can fail."""

import re

import pytest
import yaml

from drills.site.cases import CASES
from drills.site.site import FILES
from drills.site.verdict import Result, shortcomings
from tests.support import ROOT

RECIPES = (ROOT / "docs/recipes.md").read_text()


def test_the_manual_shows_the_configuration_that_is_run():
    text = (FILES / "lazarus.yaml").read_text()
    assert f"```yaml\n{text}```" in RECIPES
    assert len(text.splitlines()) <= 90
    assert set(yaml.safe_load(text)) == {"defaults", "decision", "healing", "targets"}


def test_each_outage_has_a_recipe_made_of_keys_that_the_drill_runs():
    *recipes, whole = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", RECIPES, re.S))
    assert len(recipes) == sum(not case.is_decoy for case in CASES)
    for recipe in recipes:
        for name, target in recipe["targets"].items():
            assert set(target) <= set(whole["targets"][name]), name


@pytest.mark.parametrize(
    "changes, passes",
    [
        ({}, True),
        ({"7": {"well_after": None, "pages": ["db needs a person"]}}, True),
        ({"7": {"well_after": None}}, False),
        ({"7": {"pages": ["app1 needs a person: dbapi error"]}}, False),
        ({"7": {"pages": ["db needs a person"] * 2}}, False),
        ({key: {"pages": ["app1 needs a person"]} for key in ("1", "3", "5")}, False),
        ({"7": {"needless": ["app1"]}}, False),
        ({"blips": {"pages": ["app1 needs a person"]}}, False),
        ({"deploy": {"well_after": None}}, False),
        ({"third-party": {"pages": []}}, False),
    ],
)
def test_the_verdict(changes, passes):
    good = {"began": 0, "well_after": 9, "visits_lost": 0, "touched": {}, "needless": []}
    results = {}
    for case in CASES:
        pages = ["payments needs a person"] if case.key == "third-party" else []
        results[case.key] = Result(case.key, **good | {"pages": pages} | changes.get(case.key, {}))
    assert (shortcomings(CASES, results) == []) is passes
