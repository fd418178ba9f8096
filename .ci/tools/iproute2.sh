#!/usr/bin/env bash
source "$(dirname "$0")/common"
PATH="$PATH:/usr/sbin"
from_apt ip iproute2
expose "$(command -v ip)"
