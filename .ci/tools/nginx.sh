#!/usr/bin/env bash
source "$(dirname "$0")/common"
unpack_apt nginx nginx
expose "$TOOLS/nginx/usr/sbin/nginx"
