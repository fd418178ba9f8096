"""A cron script. It is copied into its target's folder, and knows nothing of Lazarus."""

import json
import os
import time
from pathlib import Path


def note(what: str, detail: object = "") -> None:
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(f"{time.time()} {os.getpid()} {what} {detail}\n")


if __name__ == "__main__":
    note(os.environ.get("BY_HAND", "REPAIR_SCRIPT"))
    settings = json.loads(Path("settings.json").read_text())
    prices = json.loads(Path("prices.json").read_text())
    note("finished", settings["factor"] * sum(prices))
