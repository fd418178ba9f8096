"""A change of configuration loses no page, hold or approval."""

import pytest
import yaml

from tests.stack import Stack
from tests.support import wait_for, write_config
from tests.system.intake.conftest import paging, service

ASKS = {"service_down": [{"do": "RESTART_SERVICE", "safety": "MANUAL"}]}
SLOW = ["sh", "-c", "touch began; until test -e may-end; do sleep 0.1; done; touch busy.up"]


@pytest.fixture(scope="module")
def config(hooks):
    targets = {name: service(name) for name in ("held", "halted")}
    targets |= {name: service(name, ladders=ASKS) for name in ("asked", "unheard", "cut")}
    targets["halted"]["ladders"] = {
        "service_down": [{"do": "RESTART_SERVICE", "safety": "EMERGENCY"}]
    }
    targets = {"busy": service("busy", restart=SLOW, timeout="5m"), **targets}
    return {"notifications": paging(hooks), "targets": targets}


@pytest.fixture(scope="module")
def _running(tmp_path_factory, config):
    folder = tmp_path_factory.mktemp("reloading")
    with Stack(folder, config, env={"LAZARUS_SETTLE_TIME": "1h"}) as running:
        yield running


@pytest.fixture
def stack(_running, config):
    yield _running
    write_config(_running.folder, config)
    _running.post("/api/reload")


def status(stack):
    return stack.get("/api/status")


def renaming(config, name):
    targets = dict(config["targets"])
    targets["new-name"] = targets.pop(name)
    return config | {"targets": targets}


def test_an_empty_file_is_paged_on_the_channel_that_it_would_remove(stack, hooks):
    stack.config.write_text("")
    assert "is empty" in hooks.first(title="Lazarus refused its new configuration")["body"]
    refused = stack.cli("reload")
    assert refused.returncode and "is empty" in refused.stderr


@pytest.mark.parametrize(
    ("name", "why"),
    [("held", "has a hold"), ("halted", "is halted"), ("busy", "healed"), ("asked", "waits")],
)
def test_a_rename_is_refused_while_something_hangs_on_the_name(stack, config, name, why):
    if name == "held":
        stack.post("/api/holds", {"target": name, "for": "1h"})
    else:
        stack.report(component=name, type="service_down")
        stack.incident(component=name)
    if name == "busy":
        wait_for((stack.folder / "began").exists)
    write_config(stack.folder, renaming(config, name))
    answer = stack.http.post("/api/reload")
    assert answer.status_code == 409 and why in answer.json()["error"]
    assert not answer.json()["inForce"]
    if name == "busy":
        (stack.folder / "may-end").touch()
        wait_for(lambda: "new-name" in [target["name"] for target in status(stack)["targets"]])


def test_a_restart_does_not_get_a_rename_past_a_hold(stack, config):
    stack.post("/api/holds", {"target": "held", "for": "1h"})
    stack.stop()
    write_config(stack.folder, renaming(config, "held"))
    stack.env["LAZARUS_SETTLE_TIME"] = "0s"
    stack.start()
    stack.env["LAZARUS_SETTLE_TIME"] = "1h"
    assert "held has a hold" in wait_for(lambda: status(stack)["configProblem"])
    assert next(t for t in status(stack)["targets"] if t["name"] == "held")["holds"]
    write_config(stack.folder, config)
    stack.post("/api/reload")

    # Nor does it get a file that is cut short past the wait.
    stack.stop()
    text = yaml.safe_dump(config, sort_keys=False)
    stack.config.write_text(text[: text.rindex("safety: MANUAL")])
    stack.start()
    assert "`lazarus reload` puts it in force" in stack.cli("status").stdout
    stack.report(component="cut", type="service_down")
    assert stack.action(component="cut")["safety"] == "MANUAL"


def test_reload_reaches_a_worker_with_files_of_its_own(stack, config, tmp_path):
    own = write_config(tmp_path, {"mode": "observe", "storage": (stores := storage_of(stack))})
    worker = stack.also_run("worker", "--host", "far", "--config", str(own))

    def far():
        return next((w for w in status(stack)["workers"] if w.get("host") == "far"), {})

    wait_for(far, 90)
    write_config(tmp_path, {"mode": "act", "storage": stores})
    assert "mode" in wait_for(lambda: far().get("configWaiting"))
    assert far()["name"] in stack.post("/api/reload")["inForce"]
    worker.terminate()
    worker.wait(60)


def storage_of(stack):
    return {"redis": {"url": stack.broker_url}, "mongodb": {"uri": stack.state["mongoUrl"]}}


def test_a_page_follows_its_channel_to_a_new_name(stack, config, hooks):
    hooks.moods["/pager"] = 500
    stack.report(component="unheard", type="service_down")
    incident = stack.incident(component="unheard")["id"]
    wait_for(lambda: status(stack)["failingChannels"], 60)
    write_config(stack.folder, config | {"notifications": paging(hooks, "on-call")})
    assert "in force" in stack.cli("reload").stdout
    wait_for(lambda: incident in str(hooks.got("/on-call")))
    hooks.moods.clear()
