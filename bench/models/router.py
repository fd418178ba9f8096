"""router.py URL: LiteLLM's side, in its own environment. It answers each line with a count."""

import asyncio
import json
import sys

import litellm


async def answered(models: list[str], calls: int, stream: bool, timeout: float) -> int:
    provider = {"api_base": sys.argv[1], "api_key": "dummy"}
    chain = [{model: models[at + 1 :]} for at, model in enumerate(models[:-1])]
    router = litellm.Router(
        model_list=[
            {"model_name": model, "litellm_params": {"model": f"openai/{model}", **provider}}
            for model in models
        ],
        fallbacks=chain,
        context_window_fallbacks=chain,
        timeout=timeout,
    )

    async def call() -> bool:
        hello = [{"role": "user", "content": "hello"}]
        answer = await router.acompletion(models[0], hello, stream=stream)
        return bool([chunk async for chunk in answer] if stream else answer.choices)

    results = await asyncio.gather(*(call() for _ in range(calls)), return_exceptions=True)
    return results.count(True)


async def main() -> None:
    for line in sys.stdin:
        print("answered", await answered(**json.loads(line)), flush=True)


asyncio.run(main())
