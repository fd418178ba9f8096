#!/usr/bin/env bash
# Senders still run the older SDK, which differs from the one that Lazarus is tested with.
source "$(dirname "$0")/common"
[ -d "$TOOLS/sentry-sdk-2" ] ||
  "$PYTHON" -m pip install -q --no-deps --target "$TOOLS/sentry-sdk-2" 'sentry-sdk==2.78.*'
