# deploy.sh [RELEASE]: make a release of the catalog live. A rollback names it in LAZARUS_RELEASE.
set -e
ln -sfn "${1:-$LAZARUS_RELEASE}" current
kill -HUP "$(cat catalog.pid)"
