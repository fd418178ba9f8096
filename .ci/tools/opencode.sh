#!/usr/bin/env bash
# opencode, and what type-checks its plugin.
source "$(dirname "$0")/common"
from_npm opencode opencode-ai@1.19.5
expose "$TOOLS/opencode/node_modules/.bin/opencode"

wanted="$(dirname "$0")/../../bridges/opencode/package.json"
types="$TOOLS/opencode-types"
if ! cmp -s "$wanted" "$types/.complete"; then
  mkdir -p "$types"
  cp "$wanted" "$types/package.json"
  npm install --silent --no-audit --no-fund --include=dev --prefix "$types"
  cp "$wanted" "$types/.complete"
fi
expose "$types/node_modules/.bin/tsc"
