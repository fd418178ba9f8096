"""A nightly job that fails without its options.json."""

import json
from pathlib import Path

options = json.loads(Path("options.json").read_text())
print(f"3 orders counted, in {options['currency']}")
