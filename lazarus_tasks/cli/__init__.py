"""The `lazarus` command.

Every module that declares commands is imported for `--help`, so each imports the rest of the
product inside its functions.
"""

import atexit
import gc
import sys
from importlib import import_module

from lazarus_tasks.cli.app import app

COMMAND_MODULES = (
    "serve",
    "host",
    "setup",
    "send",
    "tail",
    "status",
    "why",
    "report",
    "control",
    "silences",
    "backtest",
    "scripts",
)


def main() -> None:
    # Imports leave no garbage, and searching them for it took a third of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A host stays, on every machine, and the other commands would cost it a megabyte.
    for name in COMMAND_MODULES[:2] if sys.argv[1:2] == ["host"] else COMMAND_MODULES:
        import_module(f"lazarus_tasks.cli.{name}")
    try:
        app(prog_name="lazarus")
    except Exception as error:
        from lazarus_tasks.cli.output import complain
        from lazarus_tasks.model.base import LazarusError
        from lazarus_tasks.settings.load import ConfigError

        if not isinstance(error, LazarusError):
            raise
        complain(str(error))
        sys.exit(2 if isinstance(error, ConfigError) else 1)
