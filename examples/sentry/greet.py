"""A program that already uses Sentry. Only SENTRY_DSN changes."""

import json
from pathlib import Path

import sentry_sdk

sentry_sdk.init()
print(json.loads(Path("settings.json").read_text())["greeting"])
