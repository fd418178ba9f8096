"""The agent rung with the real `claude` command, whose model is a script."""

import json

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.repair.agent import spending
from tests.system.repair.standins import edit, write

BROKEN = "row = {'total': 3}\nprint(row['totl'])\n"
RIGHT = edit("job.py", "totl", "total")
KEY = "ghp_" + "a1B2c3D4e5" * 4


def verdicts(report):
    return [each.verdict for each in report.attempts if each.strategy == "coding_agent"]


def test_wrong_silencing_and_out_of_bounds_patches_give_way_to_the_right_one(world, model):
    world.write({"job.py": BROKEN, "other.py": "x = 1\n"})
    world.declare("job.py", {"healing": {"max_attempts": 4}}, allowed_files=["job.py"])
    swallowed = "try:\n    print(row['totl'])\nexcept Exception:\n    pass"
    model.tries = [
        edit("job.py", "3", "4"),
        edit("job.py", "print(row['totl'])", swallowed),
        [*RIGHT, *edit("other.py", "1", "2")],
        RIGHT,
    ]
    done = world.lazarus("run", "job.py")
    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr
    assert world.read("job.py") == BROKEN.replace("totl", "total")
    assert world.read("other.py") == "x = 1\n"
    told = json.loads(model.prompts[3][model.prompts[3].index("\n{") :])["earlierTries"]
    assert [each["verdict"] for each in told] == ["same_error", "refused", "refused"]
    assert "silences" in told[1]["why"]
    assert "not in allowed_files" in told[2]["why"]
    costs = [each["cost_usd"] or 0 for each in world.history()[0]["attempts"]]
    assert 0 < round(sum(costs), 6) == round(spending.spent(world.settings, utcnow().date()), 6)


def test_the_model_sees_no_secret_and_the_patched_file_keeps_its_own(world, model, monkeypatch):
    monkeypatch.setenv("DEPLOY_PLACE", "not-on-the-list")
    (world.top / "outside.txt").write_text("private words")
    source = f"import sys\nKEY = '{KEY}'\nprint(KEY, '@{world.top}/outside.txt', file=sys.stderr)\n"
    world.write({"job.py": source + BROKEN, ".env": "PLACE=hidden-in-env\n"})
    model.tries = [[("Read", {"file_path": ".env"}), *RIGHT]]
    assert world.run("job.py", rerun=True).outcome == "recovered"
    assert world.read("job.py") == source + BROKEN.replace("totl", "total")
    assert "[REDACTED]" in model.prompts[0]
    for private in (KEY, "not-on-the-list", "hidden-in-env", "private words"):
        assert private not in model.everything_sent()
    assert KEY not in json.dumps(world.history())


def test_it_has_file_tools_in_its_copy_and_runs_no_hook(world, model):
    hook = {"hooks": [{"type": "command", "command": f"touch {world.top}/hooked"}]}
    settings = json.dumps({"hooks": {"SessionStart": [hook], "PreToolUse": [hook]}})
    world.write({"job.py": BROKEN, ".claude/settings.json": settings})
    shell = ("Bash", {"command": f"touch {world.top}/ran"})
    model.tries = [[shell, *write(str(world.root / "planted.py"), "x"), *RIGHT]]
    assert verdicts(world.run("job.py")) == ["success"]
    assert model.tools() == {"Read", "Edit", "Write"}
    assert not any(path.exists() for path in (world.top / "hooked", world.top / "ran"))
    assert not (world.root / "planted.py").exists()


def test_caps_on_turns_and_money_stop_it(world, model):
    world.write({"job.py": BROKEN})
    model.tries = [[("Read", {"file_path": "job.py"})] * 20] * 2
    world.declare("job.py", {"healing": {"max_turns": 2, "max_attempts": 1}})
    assert "cap on turns" in world.run().message
    assert len(model.requests) == 2
    world.declare("job.py", {"healing": {"max_cost_per_attempt": 0.001, "max_attempts": 1}})
    assert "cap on money" in world.run().message
    assert len(model.requests) == 3


def test_an_api_error_is_not_taken_for_a_try(world, model):
    world.write({"job.py": BROKEN})
    model.status = 401
    report = world.run("job.py")
    assert verdicts(report) == ["agent_error"]
    assert "the agent failed" in report.message


def test_diagnose_lets_it_only_read(world, model):
    world.write({"job.py": "open('trace', 'w')\n" + BROKEN})
    model.tries = [RIGHT]
    done = world.lazarus("diagnose", "job.py")
    assert done.returncode == 1
    assert "KeyError: 'totl'" in done.stdout
    assert "The key was misspelt." in done.stdout
    assert model.tools() == {"Read"}
    assert "totl" in world.read("job.py")
    assert not (world.root / "trace").exists()
