import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.platforms.guest import Guest
from tests.support import ROOT, TOOLS

SUPPLIES = TOOLS / "supplies"
SOURCE = "/root/lazarus"
# In seconds. Python is about twenty times slower in the emulator.
SLOW = 1200


@pytest.fixture(scope="session")
def guest():
    """With the disk that .ci/packaging.sh builds at /mnt, and this checkout's files at SOURCE."""
    if not (SUPPLIES / ".complete").exists():
        pytest.skip("the guest's supplies are not built; .ci/packaging.sh builds them")
    # MongoDB needs a processor with AVX.
    machine = ("-cpu", "max", "-smp", "2", "-m", "6144")
    disk = ("-drive", f"file={SUPPLIES}/disk.img,format=raw,if=virtio")
    with tempfile.TemporaryDirectory() as folder, Guest(Path(folder), *machine, *disk) as guest:
        files = subprocess.check_output(["git", "ls-files", "-z", ":!tests", ":!docs"], cwd=ROOT)
        packed = subprocess.check_output(["tar", "-cz", "--null", "-T-"], input=files, cwd=ROOT)
        guest.sh(f"mkdir -p {SOURCE}; tar -C {SOURCE} -xz", input=packed)
        guest.sh("mountpoint -q /mnt || mount -o ro /dev/vdb /mnt")
        yield guest
