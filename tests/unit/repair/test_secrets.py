import pytest

from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.repair.run.secrets import masking_values
from lazarus_tasks.settings.scripts import ScriptEntry
from tests.support import settings_from


@pytest.mark.parametrize(
    "dotenv, env, text, masked",
    [
        ("ACME=walnut77", {}, "no walnut77 here", "no [REDACTED] here"),
        ("\ufeffACME='a+b (c)*'\r\n", {}, "a+b (c)* a%2Bb+%28c%29%2A", "[REDACTED] [REDACTED]"),
        ("A=caf\xe9-noir", {}, "caf\\u00e9-noir", "[REDACTED]"),
        ('A="first-line\nsecond-line"', {}, "second-line", "[REDACTED]"),
        ("not a line\nDB=pg://app:ze%21bra@db/x", {}, "refused ze!bra", "refused [REDACTED]"),
        ("PIN=4711", {}, "4711, 147110", "[REDACTED], 147110"),
        ("", {"TENANT": "quartz-heron"}, "'quartz-heron'", "'[REDACTED]'"),
        ("PORT=8080\nMODE=production\nOUT=/usr/bin", {}, "8080 production /usr/bin", None),
        ("", {"LANG": "en_GB.UTF-8", "REGION": "north-by-west"}, "en_GB.UTF-8 north-by-west", None),
    ],
)
def test_masking_by_value(tmp_path, dotenv, env, text, masked):
    (tmp_path / ".env").write_bytes(dotenv.encode())
    settings = settings_from(tmp_path, {"security": {"safeEnvVars": ["REGION"]}})
    script = Script(ScriptEntry(name="job", path=tmp_path / "a"), tmp_path / "a", (), tmp_path)
    patterns = masking_values(settings, script, env).security.patterns
    assert redact(text, patterns) == (masked or text)
