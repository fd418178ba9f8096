#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda bwrap "bubblewrap=0.11"
expose "$TOOLS/bwrap/bin/bwrap"
