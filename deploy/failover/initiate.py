"""Make the three MongoDB servers a replica set with one user. Run it once, on one machine."""

import os
import sys
import time
from typing import Any

from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

_UNAUTHORIZED, _ALREADY_INITIATED = 13, 23
_PATIENCE = 120
# With the defaults, a primary that goes silent holds up writes for 30 s.
# docs/deployment.md#with-stores-of-your-own says why.
_QUICK = {"electionTimeoutMillis": 5000, "heartbeatTimeoutSecs": 2, "heartbeatIntervalMillis": 100}


def initiate(admin: Any) -> None:
    hosts = [f"{os.environ[f'MACHINE_{number}']}:27017" for number in (1, 2, 3)]
    plan = {
        "_id": "lazarus",
        "members": [{"_id": number, "host": host} for number, host in enumerate(hosts)],
        "settings": _QUICK,
    }
    try:
        admin.command("replSetInitiate", plan)
    except OperationFailure as error:
        if error.code != _ALREADY_INITIATED:
            raise
    roles = ["readWriteAnyDatabase", "dbAdminAnyDatabase", "backup", "restore"]
    admin.command("createUser", "lazarus", pwd=os.environ["MONGO_PASSWORD"], roles=roles)


def main() -> str | None:
    deadline = time.monotonic() + _PATIENCE
    # Until it has a user, MongoDB lets a client on its own machine do this.
    client: Any = MongoClient("127.0.0.1", directConnection=True, serverSelectionTimeoutMS=2000)
    while True:
        try:
            initiate(client.admin)
        except PyMongoError as error:
            if isinstance(error, OperationFailure) and error.code == _UNAUTHORIZED:
                print("The replica set has its user already.")
                return None
            if time.monotonic() > deadline:
                return f"{error}\nIs `mongo` running on all three, with the same MONGO_KEY?"
            time.sleep(0.5)
        else:
            print("The replica set is ready.")
            return None


if __name__ == "__main__":
    sys.exit(main())
