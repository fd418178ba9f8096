#!/usr/bin/env bash
source "$(dirname "$0")/common"
from_apt jcmd default-jdk-headless
expose "$(command -v java)"
expose "$(command -v jcmd)"
