"""Values from `.env` and the environment stay on this machine."""

import json
import sys

from tests.support import write_config

IN_FILE, IN_ENVIRONMENT = "plum orchard/nine", "quartz-heron-41"
SOURCE = """import os, urllib.parse
word = open('.env').read().split('"')[1]
print(urllib.parse.quote(word))
rows = {}
print(rows[word + ' ' + os.environ['TENANT']])
"""


def test_they_reach_no_prompt_record_commit_or_title(world, github, monkeypatch):
    monkeypatch.setenv("TENANT", IN_ENVIRONMENT)
    world.write(
        {"job.py": SOURCE, ".env": f'export ACME="{IN_FILE}" # ours\n', ".gitignore": ".env"}
    )
    fixed = SOURCE.replace("{}", "__import__('collections').Counter()")
    world.declare("job.py", world.agent({"job.py": fixed}) | {"logging": {"file": "../log"}})
    world.commit(remote=True)
    done = world.lazarus("heal", "job", "--json", "--summary", "../summary")
    assert done.returncode == 0, done.stderr
    told = [
        *(done.stdout, world.read("../summary"), world.read("../log"), *world.prompts()),
        *(json.dumps(world.history()), json.dumps(github.pulls), github.pulls[0]["title"]),
        world.on_remote("log", "-p", "-1", github.pulls[0]["headRefName"]),
    ]
    for text in told:
        assert "[REDACTED]" in text
        assert "orchard" not in text and "heron" not in text


def test_the_agent_gets_only_its_own_variables(world, monkeypatch):
    given = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "MY_AGENT_MODE")
    withheld = ("DB_URL", "AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "LAZARUS_INGEST_TOKEN")
    for name in (*given, *withheld):
        monkeypatch.setenv(name, "dummy-value-of-some-length")
    listing = [
        sys.executable,
        "-c",
        f"import os; print(*os.environ, file=open('{world.top}/env', 'w'))",
    ]
    write_config(world.root, {"healing": {"agent": listing, "agentEnv": ["MY_*"]}})
    world.write({"job.py": "print({}['a'])\n"})
    world.run("job.py", max_attempts=1)
    assert set(world.read("../env").split()) & {*given, *withheld} == set(given)
