"""An agent that asks a model, and takes directives."""

import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from drills.stack.ledger import note
from drills.stack.programs.app import App
from drills.stack.programs.reporting import NAME
from lazarus_tasks.client import Client, Directive

_PATIENCE = 2


class RequestFailed(Exception):
    pass


class Agent(App):
    def __init__(self) -> None:
        self._model = f"{NAME}-a"
        self._history: list[str] = []

    def connect(self, addresses: dict[str, str]) -> None:
        super().connect(addresses)
        self._lazarus = Client(NAME, url=addresses["url"], spool_dir="spool")
        names = ("MODEL_FALLBACK", "MODEL_RESTORE", "COMPACT_SESSION", "TASK_RETRY")
        self._lazarus.listen(dict.fromkeys(names, self._obey))

    def on_work(self) -> str:
        return self._model

    def on_task(self, task: str) -> bool:
        try:
            self._ask(task)
        except RequestFailed as error:
            self.reporter.report(error, agentName=NAME, taskId=task, model=self._model)
            return False
        return True

    def on_publish(self, task: str) -> None:
        """Looks at the answer only after the task was called a success."""
        try:
            json.loads(self._history[-1])
        except ValueError as error:
            self.reporter.report(error, agentName=NAME, taskId=task)

    def _ask(self, task: str) -> None:
        url = f"{os.environ['MODELS']}/chat/completions"
        messages = [{"role": "user", "content": said} for said in (*self._history, task)]
        body = json.dumps({"model": self._model, "messages": messages}).encode()
        try:
            with urlopen(Request(url, body), timeout=_PATIENCE) as answer:
                self._history.append(answer.read().decode())
        except HTTPError as error:
            raise RequestFailed(f"POST {url}: {error}: {error.read().decode()}") from error
        except OSError as error:
            raise RequestFailed(f"POST {url}: {error}") from error
        note("finished", task)
        self._lazarus.agent_success(NAME, task_id=task)

    def _obey(self, directive: Directive) -> None:
        note(directive.name)
        if directive.name == "TASK_RETRY":
            self._ask(directive.arguments["taskId"])
        elif directive.name == "COMPACT_SESSION":
            self._history.clear()
        else:
            self._model = directive.arguments["to"]


if __name__ == "__main__":
    Agent().serve()
