#!/usr/bin/env bash
# A second disk for the guest, which can fetch nothing: Debian with Python 3.13, Lazarus's
# dependencies, Redis and MongoDB. tests/packaging makes its base images from it.
source "$(dirname "$0")/tools/common"
REPO="$(cd "$(dirname "$0")/.." && pwd)"
bash "$REPO/.ci/platforms/guest.sh"
bash "$REPO/.ci/tools/compose.sh"
SUPPLIES="$TOOLS/supplies"
RECIPE="$(cat "$0" "$REPO/constraints.txt" | sha256sum)"
[ "$(cat "$SUPPLIES/.complete" 2>/dev/null)" = "$RECIPE" ] && exit
from_conda python-3.13 python=3.13

BASE="$SUPPLIES/disk/base"
rm -rf "$SUPPLIES" && mkdir -p "$BASE"
tar -C "$TOOLS/guest/root" --exclude={./boot,./dev/*,./usr/lib/modules,./usr/lib/python3*} \
  --exclude={./usr/share/{doc,man,locale,perl},./var/lib/apt/lists/*,./usr/*bin/{docker,containerd,ctr}*} \
  -c . | tar -C "$BASE" -x
chroot "$BASE" userdel lazarus
: >"$BASE/etc/apt/sources.list"
tar -C "$TOOLS/python-3.13" --exclude={./include,./share,./man,'*.a'} -c . | tar -C "$BASE/usr/local" -x

for server in redis-server mongod; do
  program="$("$PYTHON" -c "from lazarus_tasks.launch.provision import *
print(fetch(PACKAGES['$server'], '$server'))")"
  mkdir -p "$BASE/opt/$server"
  tar -C "$program" --exclude={'*.a',mongos} -c bin lib | tar -C "$BASE/opt/$server" -x
done
ln -s ../../../opt/{redis-server/bin/redis-{server,cli},mongod/bin/mongod} "$BASE/usr/local/bin/"

# Installing the dependencies under emulation would take a quarter of an hour.
download() { "$BASE/usr/local/bin/python" -m pip download -q -c "$REPO/constraints.txt" -d "$@"; }
inside() { env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin chroot "$BASE" sh -c "$1"; }
inside 'python -m ensurepip --default-pip >/dev/null'
download "$BASE/tmp/wheels" "$REPO[kubernetes]"
download "$BASE/wheels" hatchling
printf '%s\n' '[global]' 'no-index = true' 'find-links = /wheels' >"$BASE/etc/pip.conf"
inside 'pip install -q --root-user-action ignore --no-deps /tmp/wheels/* && rm -r /tmp/wheels'

mke2fs -q -t ext4 -d "$SUPPLIES/disk" "$SUPPLIES/disk.img" 4G
rm -r "$SUPPLIES/disk"
echo "$RECIPE" >"$SUPPLIES/.complete"
