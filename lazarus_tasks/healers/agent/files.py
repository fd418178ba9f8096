"""An agent's entry in opencode.json, or in the file of the oh-my-opencode-theseus plugin."""

from pathlib import Path
from typing import Any

from lazarus_tasks.healers import undo
from lazarus_tasks.healers.agent import jsonc
from lazarus_tasks.healers.base import HealError, Job
from lazarus_tasks.model.base import Record
from lazarus_tasks.model.text import encoding_of


class Entry(Record):
    """All that a fallback changes."""

    model: str | None = None
    models: list[str] = []  # noqa: RUF012
    # How many of the keys that lead to the model are there, so that undoing leaves no empty object.
    depth: int = 0


class ConfigFile:
    """The file as it was when this was made."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            raw = path.read_bytes()
            self._encoding = encoding_of(raw)
            text = raw.decode(self._encoding, errors="surrogateescape")
            self._mark = "\ufeff" if text.startswith("\ufeff") else ""
            self._text = text.removeprefix("\ufeff")
            self._data = jsonc.loads(self._text)
        except OSError as error:
            raise HealError(f"cannot read {path}: {error.strerror}; check `config`") from None
        except ValueError as error:
            raise HealError(f"{path} is not JSON ({error}); repair it", final=True) from None
        if not isinstance(self._data, dict):
            raise HealError(f"{path} holds no JSON object; repair it", final=True)
        self.is_theseus = "agents" in self._data or path.name.startswith("oh-my-opencode")

    def agents(self) -> list[str]:
        named = self._at("agents" if self.is_theseus else "agent")
        return list(named) if isinstance(named, dict) else []

    def entry(self, agent: str) -> Entry:
        keys, chain = self._model_keys(agent), self._chain_keys(agent)
        model, models = self._at(*keys), self._at(*chain) if chain else []
        if not isinstance(models, list) or not all(isinstance(name, str) for name in models):
            raise HealError(f"{'.'.join(chain)} in {self.path} must list models", final=True)
        if not isinstance(model, str | None):
            raise HealError(f"{'.'.join(keys)} in {self.path} must name a model", final=True)
        depth = sum(self._at(*keys[: n + 1]) is not None for n in range(len(keys)))
        return Entry(model=model, models=models, depth=depth)

    def model_of(self, agent: str) -> str | None:
        entry, shared = self.entry(agent), self._at("model")
        return entry.model or next(iter(entry.models), shared if isinstance(shared, str) else None)

    def write(self, job: Job, agent: str, entry: Entry) -> None:
        """Read and write under `locked`: agents that share a file have leases of their own."""
        keys, text = self._model_keys(agent), self._text
        try:
            if entry.model:
                text = jsonc.put(text, keys, entry.model)
            else:
                text = jsonc.remove(text, keys)
                for depth in range(len(keys) - 1, entry.depth, -1):
                    if _at(jsonc.loads(text), *keys[:depth]) == {}:
                        text = jsonc.remove(text, keys[:depth])
            # One at a time, which keeps the comments between them.
            for index, model in enumerate(entry.models):
                text = jsonc.put(text, (*self._chain_keys(agent), index), model)
        except ValueError as error:
            raise HealError(f"cannot change {self.path}: {error}", final=True) from None
        undo.write(job, self.path, (self._mark + text).encode(self._encoding, "surrogateescape"))

    def _at(self, *keys: str) -> Any:
        return _at(self._data, *keys)

    def _model_keys(self, agent: str) -> tuple[str, ...]:
        if not self.is_theseus:
            return "agent", agent, "model"
        current, former = ("agents", agent, "currentModel"), ("agents", agent, "model")
        return former if self._at(*former) and not self._at(*current) else current

    def _chain_keys(self, agent: str) -> tuple[str, ...]:
        places = (("agents", agent, "models"), ("fallback", "chains", agent))
        return next((keys for keys in places if self.is_theseus and self._at(*keys)), ())


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data
