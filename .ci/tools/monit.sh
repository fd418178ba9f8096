#!/usr/bin/env bash
source "$(dirname "$0")/common"
unpack_apt monit 'monit=1:5.33.*'
expose "$TOOLS/monit/usr/bin/monit"
