#!/usr/bin/env bash
# The site drill's programs, besides nginx and Monit.
source "$(dirname "$0")/common"
from_apt ip iproute2
from_apt fuser psmisc
from_apt openssl openssl
compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || from_apt postgres postgresql
if [ ! -e "$TOOLS/site/.complete" ]; then
  "$PYTHON" -m pip install --quiet --upgrade --target "$TOOLS/site" \
    flask==3.1.3 gunicorn==27.0.1 sqlalchemy==2.1.10 'psycopg[binary]==3.3.11' py-spy==0.4.4
  touch "$TOOLS/site/.complete"
fi
