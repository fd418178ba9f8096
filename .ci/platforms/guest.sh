#!/usr/bin/env bash
# A Debian guest with real systemd, polkit and Docker, which tests/platforms boots in an emulator.
source "$(dirname "$0")/../tools/common"
from_apt ssh openssh-client
if ! command -v qemu-system-x86_64 >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends qemu-system-x86 >/dev/null
fi
GUEST="$TOOLS/guest"
RECIPE="$(sha256sum <"$0")"
[ "$(cat "$GUEST/.complete" 2>/dev/null)" = "$RECIPE" ] && exit
from_apt debootstrap debootstrap
from_apt mke2fs e2fsprogs

ROOT="$GUEST/root"
PACKAGES=systemd,systemd-sysv,dbus,libpam-systemd,polkitd,udev,kmod,iproute2,iptables,linux-image-cloud-amd64
PACKAGES+=,docker.io,apparmor,busybox-static,openssh-server,procps,python3,python3-venv,git
if [ "$(cat "$GUEST/.packages" 2>/dev/null)" != "$PACKAGES" ]; then
  rm -rf "$GUEST" && mkdir -p "$GUEST"
  debootstrap --variant=minbase --include="$PACKAGES" bookworm "$ROOT" >"$GUEST/debootstrap.log"
  rm -rf "$ROOT"/var/cache/apt/archives/*.deb
  echo "$PACKAGES" >"$GUEST/.packages"
fi

# The one way in is ssh on the emulator's own network, from which the guest reaches nothing.
cat >"$ROOT/etc/systemd/network/guest.network" <<END
[Match]
Name=en* eth*
[Network]
Address=10.0.2.15/24
END
echo guest >"$ROOT/etc/hostname"
echo "127.0.0.1 localhost guest" >"$ROOT/etc/hosts"
[ -e "$GUEST/key" ] || ssh-keygen -q -t ed25519 -N "" -C "" -f "$GUEST/key"
install -m 644 "$GUEST/key.pub" "$ROOT/etc/ssh/test_key"
printf '%s\n' "AuthorizedKeysFile /etc/ssh/test_key" "MaxSessions 100" "PrintMotd no" \
  >"$ROOT/etc/ssh/sshd_config.d/tests.conf"
grep -q ^lazarus: "$ROOT/etc/passwd" ||
  chroot "$ROOT" useradd --system --home-dir /var/lib/lazarus --shell /bin/sh lazarus
chroot "$ROOT" systemctl -q enable systemd-networkd
chroot "$ROOT" systemctl -q mask systemd-networkd-wait-online apparmor getty.target systemd-logind \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap fstrim.timer

cp "$ROOT"/boot/vmlinuz-* "$GUEST/kernel"
cp "$ROOT"/boot/initrd.img-* "$GUEST/initrd"
rm -f "$GUEST/disk.img"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$ROOT" "$GUEST/disk.img" 8G
echo "$RECIPE" >"$GUEST/.complete"
