import re

import pytest

from lazarus_tasks.model.outage import Reason
from lazarus_tasks.outage import states
from tests.support import ROOT
from tests.unit.outage.desk import Desk


def test_every_reason_has_its_transition():
    assert set(states.TRANSITIONS) == set(Reason) - {Reason.REPORTED}


def test_a_transition_that_the_table_lacks_is_refused(tmp_path):
    incident = Desk(tmp_path).report()
    with pytest.raises(states.IllegalTransition):
        states.move(incident, Reason.ACKNOWLEDGED)
    with pytest.raises(states.IllegalTransition):
        states.move_action(incident.remedy, "COMPLETED")
    assert (incident.status, incident.remedy.status) == ("HEALING", "PENDING")


def test_nothing_else_writes_a_status():
    writes = re.compile(r"^[^=(#\n]*\b(?!attempt|self)\w+\.status\b[^=(\n]*(?<![!<>]) = ", re.M)
    folders = ("outage", "stages", "operate", "store", "web", "watch", "tasks")
    sources = [path for name in folders for path in (ROOT / "lazarus_tasks" / name).rglob("*.py")]
    assert [path.name for path in sources if writes.search(path.read_text())] == ["states.py"]


def test_the_manuals_diagram_and_reasons_are_the_table():
    page = (ROOT / "docs/concepts.md").read_text()
    drawn = set(re.findall(r"^ +([A-Z]+) --> ([A-Z]+)", page, re.M))
    table = states.TRANSITIONS
    assert drawn == {
        (start, to) for starts, to in table.values() for start in starts if start != to
    }
    rows = re.findall(r"^\| ([A-Z]+) \| [^|]+ \| (`\w+`.*) \|$", page, re.M)
    listed = {name: status for status, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert listed == {reason: to for reason, (_, to) in table.items()} | {"reported": "NEW"}
