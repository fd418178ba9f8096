"""The real `openai` and `anthropic` SDKs, wrapped, against a provider that fails."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from lazarus_tasks.client import Client
from tests.stack import QUICK, Stack
from tests.support import free_port, wait_for
from tests.system.agents.providers import Provider

HELLO = {"messages": [{"role": "user", "content": "hello"}], "max_tokens": 9}
CHAIN = {"kind": "agent", "wrapped": True, "models": ["small", "large", "huge"]}
SPECIAL = {
    "alone": {"kind": "agent", "wrapped": True},
    "brief": CHAIN | {"coolDown": "2s"},
    "watched": CHAIN | {"mode": "observe"},
}
FREE = [f"agent-{number}" for number in range(30)]
SCRIPT = """
import sys, openai
from lazarus_tasks.client import Client
client = Client(sys.argv[1]).wrap(openai.OpenAI(max_retries=0))
print(client.chat.completions.create(model="small", messages=[]).model)
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    config = QUICK | {"defaults": 2, "targets": dict.fromkeys(FREE, CHAIN) | SPECIAL}
    with Stack(tmp_path_factory.mktemp("wrapper"), config) as running:
        yield running


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def name(request):
    return getattr(request, "param", None) or FREE.pop()


@pytest.fixture
def lazarus(stack, name, tmp_path):
    with Client(name, url=stack.url, spool_dir=tmp_path) as client:
        yield client


def sdk(kind, provider, **options):
    return kind(base_url=provider.url, api_key="dummy", max_retries=0, **options)


def ask(client, model="small"):
    calls = client.messages if hasattr(client, "messages") else client.chat.completions
    return calls.create(model=model, **HELLO)


def story(stack, name):
    return [(a["actionType"], a["outcome"]) for a in reversed(stack.history(target=name))]


HEALED = [("MODEL_FALLBACK", "verified"), ("TASK_RETRY", "verified")]


@pytest.mark.parametrize(
    "kind, fault, type",
    [
        (openai.OpenAI, "limited", "model_rate_limit"),
        (openai.OpenAI, "broken", "model_unavailable"),
        (openai.OpenAI, "retired", "model_unavailable"),
        (openai.OpenAI, "no quota", "model_unavailable"),
        (openai.OpenAI, "too long", "model_context_length"),
        (anthropic.Anthropic, "overloaded", "model_unavailable"),
        (anthropic.Anthropic, "no credit", "model_unavailable"),
        (anthropic.Anthropic, "dropped", "model_unavailable"),
        (anthropic.Anthropic, "silent", "model_timeout"),
    ],
)
def test_a_failed_call_returns_the_next_models_answer(
    stack, provider, lazarus, name, kind, fault, type
):
    client = lazarus.wrap(sdk(kind, provider)).with_options(timeout=3)
    provider.faults["small"] = fault
    assert isinstance(client, kind) and ask(client).model == "large"
    assert stack.incident(component=name, status="RESOLVED")["type"] == type
    assert story(stack, name) == HEALED
    assert ask(client).model == "large" and provider.calls == ["small", "large", "large"]


def test_a_burst_is_one_incident_and_one_remedy(stack, provider, lazarus, name):
    client = lazarus.wrap(sdk(openai.AsyncOpenAI, provider))
    provider.faults["small"] = "limited"

    async def burst():
        return await asyncio.gather(*(ask(client) for _ in range(100)))

    assert [answer.model for answer in asyncio.run(burst())] == ["large"] * 100
    stack.incident(component=name, status="RESOLVED")
    assert len(stack.incidents(component=name)) == 1 and story(stack, name) == HEALED


def test_threads_walk_the_chain_together(stack, provider, lazarus, name):
    client = lazarus.wrap(sdk(anthropic.Anthropic, provider))
    provider.faults |= {"small": "limited", "large": "broken"}
    with ThreadPoolExecutor(20) as pool:
        assert [answer.model for answer in pool.map(ask, [client] * 20)] == ["huge"] * 20


def test_short_lived_processes_share_one_fallback(stack, provider, name, tmp_path):
    provider.faults["small"] = "limited"
    env = {"LAZARUS_URL": stack.url, "LAZARUS_SPOOL_DIR": str(tmp_path)}
    env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "dummy"}

    def run(_=None):
        return subprocess.check_output([sys.executable, "-c", SCRIPT, name], env=env, timeout=120)

    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(run, range(2)), run()] == [b"large\n"] * 3
    stack.incident(component=name, status="RESOLVED")
    assert story(stack, name) == HEALED


def test_an_async_stream_that_opens_with_an_error_loses_no_event(provider, lazarus):
    provider.faults["small"] = "cut off"
    client = lazarus.wrap(sdk(openai.AsyncOpenAI, provider))

    async def read():
        stream = await client.chat.completions.create(model="small", stream=True, **HELLO)
        return [chunk.choices[0].delta.content async for chunk in stream]

    assert asyncio.run(read()) == ["large"]


def test_a_stream_and_another_provider(provider, lazarus):
    provider.faults["small"] = "cut off"
    with Provider() as other:
        clients = {"large": sdk(anthropic.Anthropic, other)}
        client = lazarus.wrap(sdk(anthropic.Anthropic, provider), clients=clients)
        with client.messages.stream(model="small", **HELLO) as stream:
            assert stream.get_final_message().model == "large"
    assert (provider.calls, other.calls) == (["small"], ["large"])


def test_a_call_hears_that_lazarus_gave_up_and_the_first_model_may_return(
    stack, provider, lazarus, name
):
    client = lazarus.wrap(sdk(openai.OpenAI, provider))
    provider.faults = dict.fromkeys(CHAIN["models"], "no quota")
    with pytest.raises(openai.RateLimitError, match="Lazarus gave up"):
        ask(client)
    assert stack.incident(component=name, status="ESCALATED")["pagedAt"]
    del provider.faults["small"]
    assert ask(client).model == "small"
    stack.incident(component=name, status="RESOLVED")


@pytest.mark.parametrize("name", ["alone"], indirect=True)
def test_an_only_model_is_not_called_before_its_retry_after(provider, lazarus):
    provider.fail_for(3, "small", "limited")
    assert ask(lazarus.wrap(sdk(openai.OpenAI, provider))).model == "small"
    assert provider.calls == ["small", "small"]


@pytest.mark.parametrize("name", ["brief"], indirect=True)
def test_the_first_model_returns_after_the_cool_down(stack, provider, lazarus, name):
    client = lazarus.wrap(sdk(openai.OpenAI, provider))
    provider.faults["small"] = "limited"
    assert ask(client).model in ("large", "huge")
    provider.faults.clear()
    wait_for(lambda: ("ROLLBACK", "verified") in story(stack, name))
    assert ask(client).model == "small"


def test_a_model_outside_the_chain_is_never_swapped(provider, lazarus):
    provider.faults["embeddings"] = "limited"
    with pytest.raises(openai.RateLimitError, match="Lazarus gave up"):
        ask(lazarus.wrap(sdk(openai.OpenAI, provider)), "embeddings")
    assert set(provider.calls) == {"embeddings"}


@pytest.mark.parametrize(
    "name, why", [("watched", "observe mode"), ("stranger", "no target")], indirect=["name"]
)
def test_a_call_does_not_wait_for_what_will_not_come(provider, lazarus, why):
    provider.faults["small"] = "limited"
    with pytest.raises(openai.RateLimitError, match=why):
        ask(lazarus.wrap(sdk(openai.OpenAI, provider)))


def test_a_held_target_raises_at_once(stack, provider, lazarus, name):
    assert stack.cli("hold", name, "--for", "10m").returncode == 0
    provider.faults["small"] = "limited"
    with pytest.raises(openai.RateLimitError, match="on hold"):
        ask(lazarus.wrap(sdk(openai.OpenAI, provider)))


def test_any_task_can_wait_for_its_outcome(lazarus):
    outcome = lazarus.outcome(lazarus.report("the data is gone", type="data_loss"))
    assert (outcome.state, outcome.healed) == ("unhealed", False)


def test_without_lazarus_the_sdk_is_as_it_was(provider, tmp_path):
    with Client("a", url=f"http://127.0.0.1:{free_port()}", spool_dir=tmp_path) as lazarus:
        client = lazarus.wrap(sdk(openai.OpenAI, provider))
        assert ask(client).model == "small"
        provider.faults["small"] = "limited"
        with pytest.raises(openai.RateLimitError, match="cannot be asked"):
            ask(client)
        provider.faults["small"] = "wrong request"
        with pytest.raises(openai.BadRequestError) as raised:
            ask(client)
        assert not hasattr(raised.value, "__notes__")
        with pytest.raises(TypeError, match="same SDK"):
            lazarus.wrap(client, clients={"large": sdk(anthropic.Anthropic, provider)})
