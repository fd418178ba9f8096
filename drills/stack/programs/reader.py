"""A web service that reads its settings for every request."""

import json
import os
from pathlib import Path
from typing import Any

import yaml

from drills.stack.programs.app import App


def read_settings(path: Path) -> Any:
    with path.open() as file:
        return json.load(file) if path.suffix == ".json" else yaml.safe_load(file)


class Reader(App):
    def on_work(self) -> int:
        return int(read_settings(Path(os.environ["SETTINGS"]))["revision"])


if __name__ == "__main__":
    Reader().serve()
