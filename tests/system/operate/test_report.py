from tests.stack import QUICK, Stack
from tests.support import wait_for
from tests.system.stages.yard import service


def test_the_report_counts_an_outage_once_and_each_of_its_attempts(tmp_path):
    second_time = "[ -e tried ] && touch web.up; touch tried"
    target = service("web", then=second_time, readyWithin="1s")
    with Stack(tmp_path, QUICK | {"targets": {"web": target}}) as stack:
        down = {"component": "web", "type": "service_down"}
        stack.post("/ingest", [down | {"message": words} for words in ("refused", "no answer")])
        wait_for(lambda: len(stack.incidents(status="RESOLVED")) == 2, 60)
        report = stack.get("/api/report")
    assert [(row["attempts"], row["verified"]) for row in report["actions"]] == [(2, 1)]
    (mean,) = (row for row in report["criteria"] if row["id"] == "meanSecondsToHeal")
    assert mean["counted"].endswith("only AUTO actions: 1.")
