"""deploy/lazarus.service under real systemd, with the stores that `up` runs itself."""

import yaml

from tests.packaging.conftest import SLOW, SOURCE
from tests.support import wait_for

CONFIG = {
    "defaults": 2,
    "targets": {
        "web": {
            "kind": "service",
            "start": ["busybox", "httpd", "-f", "-p", "127.0.0.1:8080", "-h", "/tmp/image/www"],
            "probe": {"http": "http://127.0.0.1:8080/"},
            "watch": "5s",
        }
    },
}
# As in the manual, but for the dependencies and servers, which are already on the second disk.
INSTALL = f"""
/mnt/base/usr/local/bin/python -m venv --system-site-packages --without-pip /opt/lazarus
/opt/lazarus/bin/python -m pip install -q --no-index --find-links /mnt/base/wheels {SOURCE}
ln -sf /mnt/base/usr/local/bin/mongod /mnt/base/usr/local/bin/redis-server /usr/local/bin/
cp {SOURCE}/deploy/lazarus.service /etc/systemd/system/ && systemctl enable --now lazarus
"""


def test_stopping_the_unit_spares_what_it_respawned(guest):
    def journal_has(words, times=1):
        wait_for(lambda: journal().count(words) >= times, SLOW, words)

    def journal():
        # Asking often would take the processor from Lazarus.
        return guest.sh("sleep 10; journalctl -u lazarus -o cat")

    def left():
        return guest.sh("ps -eo unit,pid,user,comm | awk '/^lazarus.service/ {print $2, $3, $4}'")

    guest.write("/etc/lazarus/lazarus.yaml", yaml.safe_dump(CONFIG))
    guest.sh(INSTALL, seconds=SLOW)
    journal_has("web: Healed and verified")

    # The guest's kernel kills the service for memory, and Lazarus has to outlive that.
    up = guest.sh("systemctl show -P MainPID lazarus")
    guest.sh("echo 1000 >/proc/$(pgrep -u lazarus busybox)/oom_score_adj")
    guest.sh("echo f >/proc/sysrq-trigger")
    journal_has("web: Healed and verified", 2)
    assert "OOM killer" in journal() and guest.sh("systemctl show -P MainPID lazarus") == up

    guest.sh("systemctl stop lazarus")
    assert guest.sh("systemctl show -P Result lazarus") == "success"
    pid, *who = left().split()
    assert who == ["lazarus", "busybox"]
    assert guest.sh("busybox wget -qO- http://127.0.0.1:8080/") == "hi"
    guest.sh(f"kill {pid}")
