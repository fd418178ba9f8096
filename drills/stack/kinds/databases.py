"""A MongoDB of the application's own. The default policy restarts it only when a person agrees."""

import time
from typing import Any

from drills.stack import ledger
from drills.stack.case import PATIENCE, Due, Kind, Observer
from drills.stack.subject import DrillError, Subject, until
from tests.system.healers.programs import mongod

_RESTART = "MONGO_RECONNECT"


class Database(Subject):
    family, program, ways = "database", "orders", ("send_task",)
    orders = 0

    def prepare(self) -> None:
        if "DATABASE" not in self.env:
            server = mongod(self.folder)
            self._server = ledger.noting(_RESTART, *server["start"])
            self.env["DATABASE"] = server["url"]

    def declaration(self) -> dict[str, Any]:
        return {
            "kind": "database",
            "url": self.env["DATABASE"],
            "start": self._server,
            "pidFile": str(self.folder / f"{_RESTART}.pid"),
            "cwd": str(self.folder),
        }

    def start(self) -> None:
        self.spawn(self._server)
        super().start()
        if not until(self.works, 120):
            raise DrillError(f"mongod did not start; see {self.folder / 'output'}")

    def damage(self) -> str | None:
        if problem := super().damage():
            return problem
        return None if self.ask("work") == str(self.orders) else "it has lost orders"


def killed(see: Observer, database: Database) -> None:
    database.orders += database.ask("order") is not None
    see.begin()
    database.process(_RESTART).kill()
    see.case.allowed_from = float("inf")
    action = until(lambda: not database.works() and see.action_to_approve(), PATIENCE)
    if action:
        time.sleep(5)
        see.case.allowed_from = time.time()
        see.answer("approve", action)
    if not action or not until(database.works, PATIENCE):
        database.mend()


KINDS = [Kind("database-killed", Due.PERSON, 2, Database, killed, (_RESTART,), 20)]
