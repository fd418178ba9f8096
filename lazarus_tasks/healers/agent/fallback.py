"""MODEL_FALLBACK: leave the model that failed, and return to the first after a cool-down."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from lazarus_tasks.healers.agent.files import ConfigFile, Entry
from lazarus_tasks.healers.agent.remedy import Bench, Remedy
from lazarus_tasks.healers.base import Applied, Ask, Declined, Fault, HealError, Reading
from lazarus_tasks.healers.locks import locked
from lazarus_tasks.model.base import utcnow

RESTORE = "MODEL_RESTORE"
# Calls that began before a fallback can still fail for this long after it.
_IN_FLIGHT = timedelta(seconds=30)


def next_model(chain: list[str], failed: list[str], offered: Container[str] | None) -> str | None:
    """The first after all that have failed. A model that is not offered is passed over."""
    start = max((chain.index(model) + 1 for model in failed if model in chain), default=0)
    return next((model for model in chain[start:] if offered is None or model in offered), None)


class _Fallback(Remedy):
    def failed_model(self, chain: list[str], current: str | None) -> str | None:
        if self.target.opencode and self.session_id:
            # The session knows best: a retry on the next model may have failed since the report.
            with suppress(HealError):
                if (task := self.task()).is_refused:
                    return task.last_model
        event = self.job.event
        named = event.detail("model") or event.detail("modelId") or event.detail("currentModel")
        bench = self.bench()
        if bench and self.job.incident_id in bench.trials:
            return bench.trials[self.job.incident_id]
        if named:
            # Reporters often leave out the provider.
            known = [*chain, current or ""]
            alike = (model for model in known if model.partition("/")[2] == named)
            return named if named in known else next(alike, named[:200])
        if bench and event.timestamp <= bench.since:
            return bench.failed[-1] if bench.failed else None
        return current

    def benched(self, failed: str | None) -> list[str]:
        earlier = bench.failed if (bench := self.bench()) else []
        return [*earlier, failed] if failed and failed not in earlier else earlier

    def choose(self, chain: list[str], failed: list[str]) -> str:
        offered = self.api.windows() if self.target.opencode else None
        if model := next_model(chain, failed, offered):
            return model
        if not chain:
            raise Declined(f"{self.who} has no chain of models; declare `models`")
        raise HealError(
            f"{self.who} has no model left after {', '.join(failed)}; "
            "wait for one to recover, or add a usable one to its chain",
            final=True,
        )


class FileFallback(_Fallback):
    def check(self) -> Reading:
        file = self._file()
        current = file.model_of(self.agent)
        failed = self.failed_model(self._chain(file), current)
        if current is None or current == failed:
            return Reading.present(f"{self.agent} is on {failed or 'the default'}, which failed")
        return Reading.gone(f"{self.agent} is set to {current}, not to {failed}, which failed")

    def snapshot(self) -> dict[str, Any]:
        # After a second fallback, the way back still leads to the first model.
        bench = self.bench()
        return (bench.origin if bench else self._file().entry(self.agent)).as_json()

    def apply(self) -> Applied:
        with locked(self.target.config_folder()):
            file, bench = self._file(), self.bench()
            chain, entry = self._chain(file), file.entry(self.agent)
            failed = self.failed_model(chain, file.model_of(self.agent))
            benched = self.benched(failed)
            model = self.choose(chain, benched)
            # theseus starts background tasks from the head of this list, whatever the model is.
            order = sorted(entry.models, key=lambda name: (name != model, name in benched))
            written = Entry(model=model, models=order, depth=3)
            origin = bench.origin if bench else entry
            file.write(self.job, self.agent, written)
            self.remember(
                Bench(failed=benched, model=model, since=utcnow(), origin=origin, written=written)
            )
        return Applied(
            f"moved {self.agent} from {failed or 'the default'} to {model}{self._reload()}",
            {"previousModel": failed, "newModel": model},
            self.target.cool_down or None,
        )

    def verify(self) -> Reading:
        file = self._file()
        if (bench := self.bench()) is None:
            return Reading.present(f"{self.agent}'s entry in {file.path} was changed back")
        if not self.target.opencode:
            if self.target.reload and (reading := self.probe()).fault is Fault.PRESENT:
                return reading
            return Reading.cannot_tell(
                f"{file.path} names {bench.model}; the agent cannot be asked"
            )
        if (loaded := self.api.agents().get(self.agent)) == bench.model:
            return Reading.gone(f"opencode runs {self.agent} on {loaded}")
        if self.api.reload_is_due:
            return Reading.cannot_tell(
                f"opencode will load {bench.model} when no session is running"
            )
        return Reading.present(
            f"opencode still runs {self.agent} on {loaded}; does another file override {file.path}?"
        )

    def rollback(self) -> str:
        origin = Entry.model_validate(self.job.snapshot)
        with locked(self.target.config_folder()):
            file = self._file(known=True)
            if file.entry(self.agent) == origin:
                return f"{self.agent} is already on its first model"
            file.write(self.job, self.agent, origin)
            self.remember(None)
        try:
            reloaded = self._reload()
        except HealError as error:
            reloaded = f"; it has not loaded that yet: {error}"
        return f"returned {self.agent} to {origin.model or 'its default model'}{reloaded}"

    def digest(self) -> str:
        return self._file(known=True).entry(self.agent).model_dump_json()

    def _file(self, known: bool = False) -> ConfigFile:
        assert self.target.config
        file = ConfigFile(self.target.config)
        if known or self.agent in file.agents():
            return file
        # opencode's own agents, and those defined in Markdown, need no entry.
        if self.target.opencode and self.agent in self.api.agents():
            return file
        raise HealError(f"{file.path} has no agent {self.agent}; add it there", final=True)

    def _chain(self, file: ConfigFile) -> list[str]:
        bench = self.bench()
        return (bench.origin if bench else file.entry(self.agent)).models or self.target.models

    def _reload(self) -> str:
        if self.target.reload:
            return f", and {self.target.run(self.job, self.target.reload)}"
        if not self.target.opencode:
            return ""
        if self.api.reload_soon():
            return ", and reloaded opencode"
        return "; opencode will be reloaded when no session is running"


class AskedFallback(_Fallback):
    """Without `models`, the agent chooses the next model itself."""

    def check(self) -> Reading:
        bench, event = self.bench(), self.job.event
        subject = self.target.subject(event)
        # The other tasks of a burst need only their retry.
        if bench and subject and bench.subject not in ("", subject):
            in_flight = event.timestamp <= bench.since + _IN_FLIGHT
            if in_flight and self._failed() in bench.failed:
                return Reading.gone(f"{self.who} has just been moved to {bench.model}")
        # It may have restarted and forgotten. Asking twice names the same two models.
        return Reading.cannot_tell(f"only {self.who} knows which model it is on")

    def snapshot(self) -> dict[str, Any]:
        bench = self.bench()
        return (bench.origin if bench else Entry(model=self._failed())).as_json()

    def apply(self) -> Ask:
        move: dict[str, Any] = {"from": self._failed(), "to": self._next()}
        if self.target.wrapped:
            # The same client may call other models too, such as one for embeddings.
            if (named := self.job.event.detail("model")) not in self.target.models:
                raise Declined(f"{named[:100] or 'the model'} is not in `models`")
            move["avoid"] = self.benched(self._failed())
        ask = self.ask(self.job.action, **move)
        return replace(ask, undo_after=self.target.cool_down or None)

    def verify(self) -> Reading:
        reading, answer, old = self.answer(), self.job.answer, self.bench()
        failed = self.benched(self._failed())
        if answer and reading.fault is Fault.GONE and not (old and old.failed == failed):
            chosen = answer.metadata.get("model")
            model = self._next() or (str(chosen) if chosen else None)
            origin = Entry.model_validate(self.job.snapshot)
            bench = Bench(failed=failed, model=model, since=utcnow(), origin=origin)
            bench.trials = old.trials if old else {}
            bench.subject = self.target.subject(self.job.event)
            self.remember(bench)
        return reading

    def rollback(self) -> str | Ask:
        self.remember(None)
        first = Entry.model_validate(self.job.snapshot).model
        # Wrapped clients ask which fallback is in force, and none of them may be running now.
        return f"calls go to {first} again" if self.target.wrapped else self.ask(RESTORE, to=first)

    def digest(self) -> str:
        return f"{bench.model} since {bench.since}" if (bench := self.bench()) else "first model"

    def _failed(self) -> str | None:
        bench, chain = self.bench(), self.target.models
        return self.failed_model(chain, bench.model if bench else next(iter(chain), None))

    def _next(self) -> str | None:
        chain = self.target.models
        return self.choose(chain, self.benched(self._failed())) if chain else None
