#!/usr/bin/env bash
# Not pinned: Debian keeps only the newest Chromium, and replaces it with each security release.
source "$(dirname "$0")/common"
from_apt chromium chromium
expose "$(command -v chromium)"
