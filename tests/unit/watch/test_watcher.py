import threading
from collections import Counter
from datetime import datetime

from lazarus_tasks.healers import Reading
from lazarus_tasks.healers.external import External
from tests.support import wait_for
from tests.unit.watch.watching import watching

WATCHED = {"kind": "external", "probe": {"command": ["true"]}, "watch": "20ms"}


def test_probes_that_hang_do_not_hold_up_another(tmp_path, monkeypatch):
    hanging, release, beside = set(), threading.Event(), []

    def health(target, _):
        if target.name == "well":
            beside.append(len(hanging))
        else:
            hanging.add(target.name)
            release.wait()
        return Reading.gone("fine")

    monkeypatch.setattr(External, "health", health)
    targets = {name: dict(WATCHED) for name in ("well", *map(str, range(300)))}
    with watching(tmp_path, monkeypatch, {"targets": targets}):
        try:
            wait_for(lambda: beside.count(300) > 3)
        finally:
            release.set()


def test_many_failing_targets_are_counted_and_not_repeated_at_each_probe(tmp_path, monkeypatch):
    probes = Counter()

    def health(target, _):
        probes[target.name] += 1
        # All fail from the moment that each has had a probe.
        return Reading.present("refused") if len(probes) == 6 else Reading.gone("fine")

    monkeypatch.setattr(External, "health", health)
    targets = {name: WATCHED | {"failAfter": 10} for name in "abcdef"}
    with watching(tmp_path, monkeypatch, {"targets": targets}) as heard:
        wait_for(lambda: len(heard.reports) >= 6)
        before = probes.total()
        wait_for(lambda: probes.total() > before + 60)
    assert len(heard.reports) < 30
    for report in heard.reports:
        assert report["context"]["failingTogether"] == 6
        assert datetime.fromisoformat(report["context"]["failingSince"]) < report["occurredAt"]
        assert report["noted"]["fault"] == "present"
