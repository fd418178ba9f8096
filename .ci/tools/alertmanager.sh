#!/usr/bin/env bash
# Unpacked rather than installed: installing Debian's package would start a service.
source "$(dirname "$0")/common"
[ -x "$TOOLS/bin/prometheus-alertmanager" ] && exit
mkdir -p "$TOOLS/alertmanager"
cd "$TOOLS/alertmanager"
download() { apt-get download -qq 'prometheus-alertmanager=0.25.*'; }
download || { apt-get update -qq && download; }
dpkg-deb --extract prometheus-alertmanager_*.deb .
rm prometheus-alertmanager_*.deb
expose "$TOOLS/alertmanager/usr/bin/prometheus-alertmanager"
