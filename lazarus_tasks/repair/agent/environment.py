"""The variables that a coding agent gets: what it needs to reach its model, and no others."""

from fnmatch import fnmatchcase

from lazarus_tasks.repair import git
from lazarus_tasks.settings.schema import Settings

_ANY_PROGRAM = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TERM", "TMPDIR", "TZ", "CI"),
    *("XDG_*", "*_PROXY", "*_proxy", "SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("DO_NOT_TRACK", "DISABLE_*"),
)
_CLAUDE = ("ANTHROPIC_*", "CLAUDE_*")
_OTHER_AGENTS = ("OPENAI_*", "OPENROUTER_*", "GEMINI_*", "OPENCODE_*", "AIDER_*", "CODEX_*")
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "GCLOUD_*", "CLOUD_ML_REGION", "VERTEX_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}


def for_agent(settings: Settings) -> dict[str, str]:
    inherited, healing = git.environment(), settings.healing
    wanted = [*_ANY_PROGRAM, *_CLAUDE, *healing.agent_env]
    wanted += _OTHER_AGENTS if isinstance(healing.agent, list) else ()
    wanted += [name for switch, names in _CLOUDS.items() if inherited.get(switch) for name in names]
    return {
        name: value
        for name, value in inherited.items()
        if not name.startswith("LAZARUS_") and any(fnmatchcase(name, each) for each in wanted)
    }
