"""Real systemd, polkit and Docker, in the emulated guest that .ci/platforms/guest.sh builds.

Lazarus runs outside, where it is fast. It reaches the guest's Docker socket through ssh, and its
`systemctl` and `journalctl` are the guest's own, run through ssh.
"""

import shlex
import shutil
import subprocess
import time
from contextlib import ExitStack

import httpx
import pytest

from tests.support import TOOLS, free_port, wait_for

IMAGE = TOOLS / "guest"
# An emulated guest on a busy machine is very slow.
PATIENCE = 300

_BUSYBOX = """
mkdir -p /tmp/image/bin /tmp/image/www && cd /tmp/image
cp /bin/busybox bin/ && echo hi >www/index.html
for name in sh sleep httpd wget test touch rm tail; do ln -s busybox bin/$name; done
tar c . | docker import - busybox
"""


class Guest:
    def __init__(self, folder, *more_options):
        self.folder, self._more_options = folder, more_options
        self.docker_host = f"unix://{folder}/docker.sock"
        self._port, self._running = free_port(), ExitStack()

    def __enter__(self):
        if not (IMAGE / ".complete").exists():
            pytest.skip("the guest is not built; .ci/platforms/guest.sh builds it")
        with ExitStack() as self._running:
            self._boot()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def _boot(self):
        console, deadline = self.folder / "console.log", time.monotonic() + 3 * PATIENCE
        emulator = self._start(
            *("qemu-system-x86_64", "-accel", "tcg", "-m", "1536"),
            *("-nodefaults", "-display", "none", "-serial", f"file:{console}", "-no-reboot"),
            *("-kernel", IMAGE / "kernel", "-initrd", IMAGE / "initrd", "-snapshot"),
            *("-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off no_timer_check"),
            *("-drive", f"file={IMAGE}/disk.img,format=raw,if=virtio", "-device", "virtio-rng-pci"),
            *("-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self._port}-:22"),
            *self._more_options,
        )

        def logs_in(user):
            in_time = time.monotonic() < deadline
            assert emulator.poll() is None and in_time, console.read_text(errors="replace")[-3000:]
            master = self._start(*self._ssh(user, "-M", "-N", "-o", "ConnectTimeout=60"))
            wait_for(lambda: master.poll() is not None or (self.folder / user).exists(), PATIENCE)
            return master.poll() is None

        wait_for(lambda: logs_in("root"), 4 * PATIENCE)
        self.sh("systemctl is-system-running --wait || true", seconds=3 * PATIENCE)
        deadline += 3 * PATIENCE
        wait_for(lambda: logs_in("lazarus"), PATIENCE)
        self.sh(_BUSYBOX)
        self._forward("-L", f"{self.folder}/docker.sock:/run/docker.sock")

    def sh(self, script, user="root", seconds=PATIENCE, **options):
        """Its output. It must succeed."""
        command = [*self._ssh(user), f"set -e\n{script}"]
        options = options or {"stdin": subprocess.DEVNULL}
        done = subprocess.run(command, capture_output=True, timeout=seconds, **options)
        said = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == 0, f"{script}\n{said}"
        return done.stdout.decode().strip()

    def write(self, path, text):
        self.sh(f"mkdir -p $(dirname {path}); cat >{path}", input=text.encode())

    def inspect(self, container):
        return self.docker("GET", f"/containers/{container}/json").json()

    def remove_containers(self):
        for container in self.docker("GET", "/containers/json?all=true").json():
            self.docker("DELETE", f"/containers/{container['Id']}?force=true")

    def docker(self, method, path):
        """The `docker` command takes seconds just to start there."""
        transport = httpx.HTTPTransport(uds=f"{self.folder}/docker.sock")
        with httpx.Client(transport=transport, timeout=PATIENCE, trust_env=False) as client:
            return client.request(method, f"http://localhost{path}")

    def port(self, inside=None):
        """A free port on this machine's loopback that leads to the same one, or to `inside`."""
        port = free_port()
        self._forward("-L", f"127.0.0.1:{port}:127.0.0.1:{inside or port}")
        return port

    def programs(self, user):
        """A folder for PATH, whose `systemctl` and `journalctl` run in the guest as the user."""
        folder = self.folder / f"bin-{user}"
        folder.mkdir(exist_ok=True)
        for name in ("systemctl", "journalctl"):
            remote = f'"TZ=$TZ LC_ALL=C {name} $(printf "%q " "$@")"'
            (folder / name).write_text(
                f"#!/bin/bash\nexec {shlex.join(self._ssh(user))} {remote}\n"
            )
            (folder / name).chmod(0o755)
        return folder

    def _forward(self, *which):
        subprocess.run(self._ssh("root", "-O", "forward", *which), check=True)

    def _ssh(self, user, *options):
        return [
            *(shutil.which("ssh"), "-q", "-F", "none"),
            *("-i", str(IMAGE / "key"), "-p", str(self._port)),
            *("-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none"),
            *("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"),
            *("-S", str(self.folder / user), *options, f"{user}@127.0.0.1"),
        ]

    def _start(self, *command):
        """Linux shares the processor among sessions, and each part of Lazarus has one too."""
        command = ("setpriv", "--pdeathsig", "KILL", *command)
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        self._running.enter_context(child)
        self._running.callback(child.kill)
        return child
