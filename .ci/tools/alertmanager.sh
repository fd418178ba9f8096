#!/usr/bin/env bash
# Unpacked rather than installed: installing Debian's package would start a service.
source "$(dirname "$0")/common"
# Debian's build looks for its templates here and nowhere else.
templates=/usr/share/prometheus/alertmanager
[ -x "$TOOLS/bin/prometheus-alertmanager" ] && [ -e "$templates/default.tmpl" ] && exit
mkdir -p "$TOOLS/alertmanager" "$templates"
cd "$TOOLS/alertmanager"
download() { apt-get download -qq 'prometheus-alertmanager=0.25.*'; }
download || { apt-get update -qq && download; }
dpkg-deb --extract prometheus-alertmanager_*.deb .
rm prometheus-alertmanager_*.deb
[ -e "$templates/default.tmpl" ] || cp ".$templates"/*.tmpl "$templates"
expose "$TOOLS/alertmanager/usr/bin/prometheus-alertmanager"
