import threading
from collections import Counter
from datetime import datetime

from lazarus_tasks.healers import Reading
from lazarus_tasks.healers.external import External
from lazarus_tasks.watch import findings, limits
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


def test_one_reason_for_not_judging_is_told_once_and_is_no_outage(tmp_path, monkeypatch):
    probes, mended = Counter(), threading.Event()

    def health(target, _):
        probes[target.name] += 1
        return Reading.gone("fine") if mended.is_set() else Reading.cannot_judge("manager is down")

    monkeypatch.setattr(External, "health", health)
    with watching(tmp_path, monkeypatch, {"targets": {n: dict(WATCHED) for n in "abc"}}) as heard:
        wait_for(lambda: min(probes[name] for name in "abc") > 10)
        [report] = heard.reports
        assert report["type"] == "config_error" and "manager is down" in report["message"]
        mended.set()
        wait_for(lambda: (report["name"], report["fingerprint"]) in heard.recoveries)


def test_a_limit_is_repeated_while_it_lasts_and_so_is_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_REPEAT", 0)
    monkeypatch.setattr(findings, "_ECHOES", (0, 0))
    backup = {"kind": "external", "watch": "20ms", "limits": {"fileAge": {"path": "a", "max": 600}}}
    with watching(tmp_path, monkeypatch, {"targets": {"backup": backup}}) as heard:
        wait_for(lambda: len(heard.reports) > 2)
        (tmp_path / "a").touch()
        wait_for(lambda: heard.recoveries == [("backup", "lazarus:limit:fileAge")] * 3)
    assert {report["type"] for report in heard.reports} == {"job_missed"}
