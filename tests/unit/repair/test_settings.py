import pytest

from lazarus_tasks.settings.load import ConfigError
from tests.support import settings_from

# Every key of the original script tool, in its spelling.
ORIGINAL = r"""
version: "1"
scripts:
  - name: nightly
    path: ./jobs/nightly.py
    description: Sums the day.
    schedule: "0 3 * * MON"
    script_type: other
    timeout: 600
    working_dir: null
    allowed_files: ["jobs/**/*.py"]
    forbidden_files: ["*.key"]
    environment: [DB_URL]
    setup_commands: ["make deps"]
    custom_prompt: Mind the time zone.
    idempotent: true
    success_criteria: {exit_code: 0, contains: done, regex_match: 'rows: \d+'}
healing:
  max_attempts: 2
  timeout_per_attempt: 60
  total_timeout: 120
  claude_model: some-model
  max_turns: 10
  allowed_tools: []
  forbidden_tools: [Bash]
  allowed_files: [jobs/nightly.py]
notifications:
  slack: {webhook_url: "${NO_SUCH_HOOK}", channel: "#ops", on_success: false}
git:
  create_pr: false
  branch_prefix: fixes/auto
  draft_pr: true
  auto_merge: false
  commit_message_template: "fix {script_name}"
  pr_title_template: null
  pr_body_template: "{attempts} tries"
security:
  redact_patterns: ['(?i)(pin)[\s=:]+[''"]?([^\s''\"]{4,})']
  safe_env_vars: [PATH]
logging: {level: INFO, format: "%(message)s", file: logs/l.log, rotation: 0, console: true}
"""


def test_the_original_tools_file_loads(tmp_path):
    settings = settings_from(tmp_path, ORIGINAL)
    assert settings.scripts[0].path == tmp_path / "jobs/nightly.py"
    assert settings.healing.total_timeout.total_seconds() == 120
    assert (settings.git.draft_pr, settings.healing.max_attempts) == (True, 2)


@pytest.mark.parametrize(
    "text, message",
    [
        ("scripts: [{name: a, path: a}, {name: a, path: b}]", "a is taken"),
        ("scripts: [{name: a, path: a, idempotant: no}]", "did you mean idempotent"),
        ("scripts: [{name: a, path: a, verify: make test}]", "list of arguments"),
        ("routes: {default: nobody}", "nobody is no script"),
        ("git: {branch_prefix: --force}", "start of a branch name"),
        ("healing: {agent: aider --yes}", "list of arguments"),
    ],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"lazarus.yaml:1: .*{message}"):
        settings_from(tmp_path, text)
