"""Branches and pull requests, with real git, a bare remote and the real `gh`."""

import signal
import subprocess

from lazarus_tasks.repair.git.github import Repo, merge_when_green
from lazarus_tasks.settings.scripts import Git
from tests.support import LAZARUS, wait_for

PADDING = "".join(f"n{number} = {number}\n" for number in range(6))
BROKEN = f"row = {{'total': 3}}\nprint(row['totl'])\n{PADDING}"
FIXED = BROKEN.replace("totl", "total")
NO_IMPORT = "print(json.dumps(3))\n"


def project(world, source=NO_IMPORT, **top):
    world.write({"job.py": source, "notes.txt": "one\n"})
    world.declare("job.py", top)
    world.commit(remote=True)


def test_one_pull_request_holds_the_fix_and_none_of_the_users_own_work(world, github):
    mine = "print('mine')\n"
    project(world, BROKEN, **world.agent({"job.py": FIXED + mine}))
    world.write({"unpushed.txt": "x"})
    world.commit()
    world.write({"job.py": BROKEN + mine, "notes.txt": "two\n", "new.txt": "x"})
    world.git("add", "notes.txt")
    before = world.checkout()

    done = world.lazarus("heal", "job.py")
    assert (done.returncode, done.stdout) == (0, "3\nmine\n"), done.stderr
    [pull] = github.pulls
    branch = pull["headRefName"]
    assert pull["url"] in done.stderr
    assert (pull["baseRefName"], pull["draft"]) == ("main", False)
    evidence_before, _, evidence_after = pull["body"].partition("## After")
    assert "KeyError: 'totl'" in evidence_before
    assert "3\nmine" in evidence_after
    assert world.on_remote("show", f"{branch}:job.py") == FIXED.strip()
    changed = world.on_remote("diff", "--name-only", "main", branch).split()
    assert [name.split("/")[0] for name in changed] == ["edge_cases", "job.py"]
    assert world.checkout() == before

    # The fault has moved to another line, and is still the same one.
    world.write({"job.py": "\n\n" + BROKEN})
    again = world.run()
    assert (again.outcome, again.pr_url, again.success) == ("waiting", pull["url"], False)
    github.down = True
    assert world.run().outcome == "waiting"
    assert (len(github.pulls), len(world.prompts()), github.merges) == (1, 1, [])

    assert world.run(apply=True).strategy.endswith("remembered_patch")
    assert (world.read("job.py"), len(world.prompts())) == ("\n\n" + FIXED, 1)


def test_a_failed_push_changes_nothing_and_costs_no_second_call(world, github):
    project(world, BROKEN, **world.agent({"job.py": FIXED}))
    hook = world.top / "remote.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho closed for today\nexit 1\n")
    hook.chmod(0o755)
    before = world.checkout()
    report = world.run()
    assert not report.success
    assert "closed for today" in report.message
    assert world.git("show", f"{report.branch}:job.py") == FIXED.strip()
    assert (world.checkout(), github.pulls) == (before, [])
    hook.unlink()
    assert world.run().outcome == "proposed"
    assert (len(github.pulls), len(world.prompts())) == (1, 1)


def test_another_clone_opens_the_pull_request_for_a_branch_that_has_none(
    world, github, monkeypatch
):
    project(world)
    github.down = True
    assert "has no pull request" in world.run().message
    github.down = False
    world.git("clone", "-q", "-b", "main", str(world.top / "remote.git"), "../clone")
    monkeypatch.chdir(world.top / "clone")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    world.git("checkout", "-q", "--detach")
    assert world.run().pr_url == github.pulls[0]["url"]


def test_a_closed_or_merged_pull_request_is_not_opened_again(world, github):
    project(world)
    branch = world.run().branch
    github.pulls[0] |= {"state": "MERGED", "mergeCommit": {"oid": world.git("rev-parse", branch)}}
    assert "pull it" in world.run().message
    github.pulls[0] |= {"state": "CLOSED", "mergeCommit": None}
    assert "turned down" in world.run().message
    world.git("branch", "-D", branch)
    world.git("push", "-q", "origin", "--delete", branch)
    assert world.run().pr_url == github.pulls[1]["url"]


def test_auto_merge_needs_every_check_to_pass(world, github):
    project(world, git={"auto_merge": True, "checks_timeout": 0})
    github.checks, github.merge_state = ["SUCCESS", "FAILURE"], "UNSTABLE"
    report = world.run()
    assert "a check failed" in report.message
    for checks, state in [(["SUCCESS", None], "UNSTABLE"), (["SUCCESS"], "BLOCKED"), ([], "CLEAN")]:
        github.checks, github.merge_state = checks, state
        assert "not merged" in merge_when_green(
            Repo(world.root, "origin"), report.pr_url, "", Git(), 0
        )
    assert github.merges == []
    github.checks, github.merge_state = ["SUCCESS", "SKIPPED"], "CLEAN"
    github.queues = True
    assert "waits in the merge queue" in world.run().message
    github.queues = False
    assert "it was merged" in world.run().message
    _, merge = github.merges
    assert merge["expectedHeadOid"] == world.git("rev-parse", report.branch)


def test_the_pull_request_goes_to_the_repository_that_has_the_branch(world, github, monkeypatch):
    project(world)
    monkeypatch.delenv("GH_REPO")
    world.git("remote", "set-url", "origin", "http://github.localhost/o/r.git")
    world.git("remote", "set-url", "--push", "origin", str(world.top / "remote.git"))
    world.git("remote", "add", "upstream", "http://github.localhost/others/r.git")
    assert world.run().pr_url
    assert {body.get("variables", {}).get("owner") for _, body in github.requests} == {"o", None}


def test_a_draft_is_never_merged(world, github):
    project(world, git={"auto_merge": True, "draft_pr": True})
    github.checks = ["SUCCESS"]
    world.run()
    assert (github.pulls[0]["draft"], github.merges) == (True, [])


def test_error_text_stays_text_in_the_pull_request(world, github):
    said = "``` @octocat fixes #12 {script_name} password=hunter2hunter2"
    templates = {"pr_title_template": "Mend {script_name} {unknown} {0.__class__}"}
    project(world, f"print({said!r})\n{NO_IMPORT}", git=templates)
    world.run()
    [pull] = github.pulls
    assert pull["title"] == "Mend job {unknown} {0.__class__}"
    assert "{script_name}" in pull["body"]
    assert not any(text in pull["body"] for text in ("``` ", "@octocat", "#12", "hunter2"))


def test_no_pr_keeps_the_branch_local(world):
    project(world)
    report = world.run(publish=False)
    assert report.outcome == "proposed"
    assert world.git("show", f"{report.branch}:job.py").startswith("import json")
    assert world.on_remote("branch", "--format=%(refname:short)") == "main"


def test_a_fix_to_work_that_the_remote_lacks_is_not_pushed(world):
    project(world, "print(3)\n")
    world.write({"job.py": NO_IMPORT})
    report = world.run()
    assert (report.outcome, report.branch) == ("failed", None)
    world.git("apply", "--check", report.message.partition("kept as ")[2].partition(",")[0])
    world.commit()
    assert "not pushed" in world.run().message
    assert world.on_remote("branch", "--format=%(refname:short)") == "main"


def test_ctrl_c_leaves_the_checkout_and_no_scratch_copy(world):
    agent = ["sh", "-c", f"echo broken > job.py; touch {world.top}/started; sleep 60"]
    project(world, BROKEN, healing={"agent": agent})
    world.write({"notes.txt": "two\n"})
    before = world.checkout()
    with subprocess.Popen([*LAZARUS, "run", "job"], stdin=subprocess.DEVNULL) as running:
        wait_for((world.top / "started").exists)
        running.send_signal(signal.SIGINT)
        assert running.wait(30) == 130
    assert world.checkout() == before
    assert list((world.top / "tmp").iterdir()) == []
    assert world.history()[0]["message"] == "the repair was interrupted"
