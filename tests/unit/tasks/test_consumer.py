import json
from types import SimpleNamespace

import pytest

from lazarus_tasks.tasks import consumer


@pytest.mark.parametrize(
    ("task", "argument", "shown"),
    [
        ("probe", "db", "['db']"),
        ("probe", "postgresql.service", "['…']"),
        ("probe", "web/10.0.0.7:80", "['…']"),
        ("probe", "café", "['…']"),
        ("probe", "x" * 2000, None),
        ("heal", "postgresql.service", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_probe_may_name_any_target_and_flower_shows_only_ids(task, argument, shown):
    message = SimpleNamespace(
        headers={"task": f"lazarus.{task}", "id": "one"},
        body=json.dumps([[argument], {}, {}]),
        errors=[],
        content_type="application/json",
    )
    problem = consumer._rebuild(message, {f"lazarus.{task}": None})
    assert (problem is None) == (shown is not None)
    assert message.headers.get("argsrepr") == shown
    assert json.loads(message.body)[0] == [argument]
