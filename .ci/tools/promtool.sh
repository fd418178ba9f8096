#!/usr/bin/env bash
# Unpacked rather than installed: installing Debian's package would start a service.
source "$(dirname "$0")/common"
[ -x "$TOOLS/bin/promtool" ] && exit
mkdir -p "$TOOLS/prometheus"
cd "$TOOLS/prometheus"
download() { apt-get download -qq 'prometheus=2.42.*'; }
download || { apt-get update -qq && download; }
dpkg-deb --extract prometheus_*.deb .
rm prometheus_*.deb
expose "$TOOLS/prometheus/usr/bin/promtool"
