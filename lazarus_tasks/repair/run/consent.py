"""How far the operator has agreed to a script's being run again."""

from dataclasses import dataclass

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings


@dataclass(frozen=True)
class Consent:
    settings: Settings
    script: Script
    options: Options
    # Whether its input can be sent again.
    replayable: bool

    @property
    def withdrawn(self) -> str | None:
        """Why not even a flag would get it."""
        if self.options.rerun is False:
            return "--no-rerun was given"
        if self.script.entry.idempotent is False:
            return "it is not idempotent"
        return None if self.replayable else "its input cannot be sent again"

    @property
    def given(self) -> bool:
        """To run it again with its effects."""
        options = self.options
        asked = options.rerun or options.heal or options.apply or self.script.is_declared
        return bool(asked) and not self.withdrawn and not options.dry_run

    @property
    def lacking(self) -> str:
        """Why it is not run again, and what would change that."""
        return self.withdrawn or "if it is safe to run twice, pass --rerun or declare it"

    @property
    def tries_script(self) -> bool:
        """Whether a trial runs the script, and not its verify command alone."""
        entry = self.script.entry
        by_verify = entry.idempotent is False and entry.verify
        return self.options.rerun is not False and self.replayable and not by_verify

    @property
    def to_newer_recoveries(self) -> bool:
        """A configuration from an older release has not agreed to them."""
        return self.settings.defaults >= 2 or not self.settings.file or bool(self.options.rerun)

    @property
    def to_changes(self) -> bool:
        """To change a file, push a branch or pay an agent."""
        provable = self.tries_script and self.settings.defaults >= 2
        return not self.withdrawn or bool(self.script.entry.verify) or provable

    def require_changes(self) -> None:
        if not self.to_changes:
            raise LazarusError(
                f"{self.withdrawn}, so a repair needs a `verify` command to prove it; give it one"
            )
