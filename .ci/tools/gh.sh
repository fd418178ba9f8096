#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda gh "gh=2.102"
expose "$TOOLS/gh/bin/gh"
