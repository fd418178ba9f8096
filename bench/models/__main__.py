"""python -m bench.models: the same faults for a wrapped `openai` client and LiteLLM's router."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import openai

from bench.kit.tables import number, show
from lazarus_tasks.client import Client
from tests.stack import Stack
from tests.support import TOOLS
from tests.system.agents.providers import Provider

LITELLM = "litellm==1.114.2"
CHAIN = ["small", "large", "huge"]
TIMEOUT = 5


@dataclass
class Case:
    name: str
    faults: dict[str, str]
    models: list[str] = field(default_factory=lambda: CHAIN)
    calls: int = 10
    lasts: float | None = None
    stream: bool = False

    def arrange(self, provider: Provider) -> None:
        provider.reset()
        for model, fault in self.faults.items():
            provider.fail_for(self.lasts, model, fault)


CASES = [
    Case("429, a burst of 100", {"small": "limited"}, calls=100),
    Case("500", {"small": "broken"}),
    Case("503", {"small": "unavailable"}),
    Case("529, overloaded", {"small": "overloaded"}),
    Case("404, a retired model", {"small": "retired"}),
    Case("429, no quota", {"small": "no quota"}),
    Case("400, no credit", {"small": "no credit"}),
    Case("401, a revoked key", {"small": "revoked"}),
    Case("400, a prompt too long", {"small": "too long"}),
    Case("No answer", {"small": "silent"}),
    Case("A dropped connection", {"small": "dropped"}),
    Case("A stream that opens with an error", {"small": "cut off"}, stream=True),
    Case("Two of three models fail", {"small": "limited", "large": "broken"}),
    Case("One model, 429 with Retry-After for 8 s", {"small": "limited"}, ["small"], lasts=8),
    Case("One model, 503 for 4 s", {"small": "unavailable"}, ["small"], lasts=4),
    Case("All models have no quota", dict.fromkeys(CHAIN, "no quota")),
    Case("400, a parameter that one model refuses", {"small": "wrong request"}),
]


def install() -> Path:
    folder = TOOLS / LITELLM.replace("==", "-")
    if not (folder / ".complete").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", LITELLM], check=True)
        (folder / ".complete").touch()
    return folder / "bin/python"


async def ours(case: Case, lazarus: Client, provider: Provider) -> int:
    sdk = openai.AsyncOpenAI(base_url=provider.url, api_key="dummy", timeout=TIMEOUT)
    client = lazarus.wrap(sdk)

    async def call() -> bool:
        hello = [{"role": "user", "content": "hello"}]
        create = client.chat.completions.create
        answer = await create(model="small", messages=hello, stream=case.stream)
        return bool([chunk async for chunk in answer] if case.stream else answer.choices)

    async with sdk:
        results = await asyncio.gather(*(call() for _ in range(case.calls)), return_exceptions=True)
    return results.count(True)


def theirs(case: Case, router: subprocess.Popen[str]) -> int:
    asked = {"models": case.models, "calls": case.calls, "stream": case.stream, "timeout": TIMEOUT}
    print(json.dumps(asked), file=router.stdin, flush=True)
    return int(next(line for line in router.stdout if line.startswith("answered ")).split()[1])


def compare(case: Case, lazarus: Client, router: subprocess.Popen[str], provider: Provider):
    yield case.name
    for side in (lambda: asyncio.run(ours(case, lazarus, provider)), lambda: theirs(case, router)):
        case.arrange(provider)
        began, answered = time.monotonic(), side()
        yield from (f"{answered} of {case.calls}", str(len(provider.calls)))
        yield number(time.monotonic() - began)


def main() -> None:
    targets = {
        f"case-{at}": {"kind": "agent", "wrapped": True, "models": case.models[1:] and case.models}
        for at, case in enumerate(CASES)
    }
    rules = {"MODEL_UNAVAILABLE": {"default": "AUTO"}}
    python = install()
    with (
        tempfile.TemporaryDirectory() as folder,
        Provider() as provider,
        Stack(folder, {"defaults": 2, "safetyRules": rules, "targets": targets}) as stack,
        subprocess.Popen(
            [python, "-P", Path(__file__).with_name("router.py"), provider.url],
            # Without this, LiteLLM fetches its price list at start.
            env={"HOME": folder, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "CRITICAL"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as router,
    ):
        # It takes many seconds to load, which is not to be counted.
        assert theirs(Case("No fault", {}, calls=1), router) == 1
        rows = (
            list(compare(case, Client(name, url=stack.url, spool_dir=folder), router, provider))
            for name, case in zip(targets, CASES, strict=True)
        )
        figures = ("requests", "seconds")
        show(["Fault", "Lazarus: answered", *figures, "LiteLLM: answered", *figures], rows)
        paged = {incident["target"] for incident in stack.incidents() if incident["pagedAt"]}
        names = [case.name for name, case in zip(targets, CASES, strict=True) if name in paged]
        print(f"Lazarus paged for: {'; '.join(names) or 'nothing'}")


main()
