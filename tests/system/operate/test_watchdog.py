from tests.support import wait_for
from tests.system.operate.conftest import breaks, changed, is_up, reconfigure


def test_a_bad_file_leaves_the_old_one_in_force_and_is_told_once(stack, hooks, config):
    with changed(stack, config) as edited:
        reconfigure(stack, edited | {"mode": "observe", "decison": {}})
        notice = hooks.first(title="Lazarus refused its new configuration")
        assert "lazarus.yaml:" in notice["body"] and "decision" in notice["body"]
        assert "decison" in stack.get("/api/status")["configProblem"]
        breaks(stack, "reloaded", status="RESOLVED")
        assert is_up(stack, "reloaded")
    hooks.first(title="Lazarus's configuration is good again")
    assert len(hooks.got(title=notice["title"])) == 1


def test_an_absent_server_is_told(stack, hooks):
    wait_for(lambda: hooks.got("/ping"))
    server = stack.part("server")
    server.suspend()
    try:
        hooks.first(kind="system", title="Lazarus's HTTP server is down")
    finally:
        server.resume()
    hooks.first(kind="system", title="Lazarus's HTTP server is back")


def test_an_absent_mongodb_is_told_and_metrics_still_answer(stack, hooks):
    wait_for(lambda: hooks.got("/ping"))
    mongo = stack.part("mongo")
    mongo.suspend()
    try:
        metrics = stack.http.get("/metrics").text
        assert 'lazarus_store_up{store="mongodb"} 0' in metrics
        assert "lazarus_errors_ingested_total" in metrics and "lazarus_queue_size" not in metrics
        notice = hooks.first(kind="system", title="Lazarus's MongoDB is down")
    finally:
        mongo.resume()
    assert stack.state["mongoPassword"] not in notice["body"]
    hooks.first(kind="system", title="Lazarus's MongoDB is back")
    assert len(hooks.got(title=notice["title"])) == 1
