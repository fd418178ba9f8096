import json

from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.notify.channels import deliver
from lazarus_tasks.notify.digest import fold
from tests.support import T0
from tests.system.notify.conftest import notice


def test_a_storm_is_one_small_notice_led_by_the_worst(server, channel):
    storm = [notice(id=f"N{n}", incident_id=f"I{n % 4000}", title="x" * 999) for n in range(5000)]
    storm.append(notice("emergency", id="E", incident_id="worst", title="all halted"))
    folded = fold(storm, T0)
    assert (folded.kind, folded.title) == ("emergency", "all halted (and 5,000 more)")
    assert folded.body.startswith("5,001 notices: 1 emergency, 5,000 escalated.\n- emergency: all")
    data = folded.data
    assert (data["incidentCount"], len(data["incidentIds"])) == (4001, 500)
    assert data["incidentIds"][0] == "worst" and folded.incident_id is None
    assert data["leftOut"] + folded.body.count("\n- ") == 5001
    assert len(json.dumps(folded.as_json())) < 20_000
    assert fold(storm[::-1], T0) == folded
    deliver(channel("discord", url=server.url), folded)
    assert f"and {data['leftOut']:,} more" in server.requests[0].json["content"]


def test_every_kind_folds_and_an_approval_keeps_its_action():
    folded = fold([notice(kind, id=kind, action_id=f"A-{kind}") for kind in NoticeKind], T0)
    assert "- awaiting approval: checkout is down (action A-approval_required)" in folded.body
    assert (folded.data["leftOut"], folded.incident_id) == (0, "I1")


def test_a_fold_names_each_target_and_its_findings():
    told = [notice(data={"target": "a", "findings": ["INS-002"]}), notice(data={"target": "b"})]
    folded = fold(told, T0)
    assert folded.data["targets"] == {"a": ["INS-002"], "b": []}
    assert folded.body.count("[INS-002]") == 1


def test_a_failed_repair_is_not_hidden_by_a_good_one():
    results = [notice("healing_complete", data={"success": good}) for good in (True, False)]
    assert fold(results, T0).data["success"] is False


def test_one_notice_stays_itself():
    assert fold([notice()], T0) == notice()
