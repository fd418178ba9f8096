#!/usr/bin/env bash
# The peers and the load generator. Packages are unpacked, not installed, so no service starts.
source "$(dirname "$0")/../.ci/tools/common"
bash "$(dirname "$0")/../.ci/tools/alertmanager.sh"
bash "$(dirname "$0")/../.ci/tools/monit.sh"
from_apt wrk wrk

if [ ! -e "$TOOLS/alerta/.complete" ]; then
  "$PYTHON" -m venv "$TOOLS/alerta"
  "$TOOLS/alerta/bin/pip" install --quiet 'alerta-server[mongodb]==9.1.0' gunicorn==27.0.1
  touch "$TOOLS/alerta/.complete"
fi
