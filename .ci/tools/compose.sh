#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_conda compose docker-compose
expose "$TOOLS/compose/bin/docker-compose"
