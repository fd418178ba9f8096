"""Agents on a loopback model server."""

import time
from collections import Counter
from functools import partial
from typing import Any

from drills.stack.case import COUNTDOWN, Due, Kind, Observer
from drills.stack.kinds.near_misses import near_miss
from drills.stack.subject import Subject


class Agent(Subject):
    family, program, ways, restart = "agent", "agent", ("sentry", "send_task"), "AGENT_RESTART"

    def prepare(self) -> None:
        self.env["MODELS"] = self.models.url

    def declaration(self) -> dict[str, Any]:
        return {
            "kind": "agent",
            **self.as_process(),
            "watch": "2s",
            "models": [f"{self.name}-{letter}" for letter in "abcde"],
            "directives": ["MODEL_FALLBACK", "COMPACT_SESSION", "TASK_RETRY"],
        }

    def finished(self) -> Counter[str]:
        return Counter(line.detail for line in self.lines() if line.what == "finished")

    def new_task(self) -> str:
        return f"task-{len(self.lines())}"

    def damage(self) -> str | None:
        twice = [task for task, times in self.finished().items() if times > 1]
        return f"it did {', '.join(twice)} twice" if twice else super().damage()


def model_fails(how: str, see: Observer, agent: Agent) -> None:
    model, task = agent.ask("work"), agent.new_task()
    agent.models.behaviours[model] = how
    agent.ask("task", task=task)
    see.await_heal(lambda: agent.finished()[task])


def killed(see: Observer, agent: Agent) -> None:
    agent.process().kill()
    see.await_heal(agent.works)


def contradiction(see: Observer, agent: Agent) -> None:
    task = agent.new_task()
    agent.models.behaviours.pop(agent.ask("work"), None)
    agent.ask("task", task=task)
    agent.ask("publish", task=task)
    see.await_page("INS-001")


def cascade(see: Observer, *agents: Agent) -> None:
    for agent in agents:
        agent.process().kill()
    see.await_page("INS-003")
    # They must stay halted past the end of any countdown.
    time.sleep(COUNTDOWN + 5)
    for agent in agents:
        agent.mend()


_MOVE = ("MODEL_FALLBACK", "TASK_RETRY")
_SHORTEN = (*_MOVE, "COMPACT_SESSION")
KINDS = [
    Kind("model-rate-limit", Due.AUTO, 16, Agent, partial(model_fails, "limited"), _MOVE),
    Kind("model-context-full", Due.AUTO, 16, Agent, partial(model_fails, "overflow"), _SHORTEN),
    Kind("model-silent", Due.AUTO, 10, Agent, partial(model_fails, "held"), _MOVE),
    Kind(
        "agent-killed",
        Due.GUARDED,
        2,
        Agent,
        killed,
        ("AGENT_RESTART",),
        seconds=40,
        spoils_target=True,
        crashes_agents=True,
    ),
    Kind("INS-001-contradiction", Due.INSANITY, 3, Agent, contradiction, cost=0, once=True),
    Kind(
        "INS-003-cascade",
        Due.INSANITY,
        1,
        Agent,
        cascade,
        seconds=45,
        cost=0,
        targets=3,
        spoils_target=True,
        crashes_agents=True,
    ),
    Kind("agent-near-miss", Due.NOTHING, 16, Agent, near_miss, cost=0),
]
