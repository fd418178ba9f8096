#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_npm claude @anthropic-ai/claude-code@2.1.358
expose "$TOOLS/claude/node_modules/.bin/claude"
