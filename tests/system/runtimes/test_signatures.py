"""The shipped signatures, on what Python and Node really print."""

import subprocess
import sys

import pytest

from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.settings.load import load
from tests.support import free_port, tool
from tests.unit.recognition.test_signatures import type_of


@pytest.fixture(scope="module")
def library():
    return Library(load(None).signatures)


FEW_FILES = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)); "
SERVER = "import httpx, socket; s = socket.create_server(('127.0.0.1', 0)); "


@pytest.mark.parametrize(
    "runtime, code, expected",
    [
        ("python", "import no_such_thing", "missing_dependency"),
        ("python", "open('nothing.csv')", "missing_file"),
        ("python", "bytearray(1 << 60)", "memory_exhausted"),
        (
            "python",
            "import socket; socket.create_connection(('127.0.0.1', PORT))",
            "network_partition",
        ),
        ("python", "import tomllib; tomllib.loads('a = ')", "config_error"),
        ("python", "import zipfile; zipfile.ZipFile(__file__)", "data_corruption"),
        ("python", f"{FEW_FILES}[open(__file__) for _ in range(99)]", "resource_exhausted"),
        ("python", f"{SERVER}socket.create_server(s.getsockname())", "port_in_use"),
        (
            "python",
            f"{SERVER}httpx.get('http://%s:%d' % s.getsockname(), timeout=1, trust_env=False)",
            "service_hung",
        ),
        (
            "python",
            "import asyncio; loop = asyncio.new_event_loop(); loop.close(); loop.call_soon(id)",
            "bad_state",
        ),
        (
            "python",
            "import redis; pool = redis.BlockingConnectionPool(1, 0.01); pool.pool.get()\n"
            "pool.get_connection()",
            "pool_exhausted",
        ),
        ("python", "{}[1] or MemoryError or 'permission denied'", "unknown"),
        (
            "python",
            "import pymongo; pymongo.MongoClient('127.0.0.1', PORT, timeoutMS=50).a.b.find_one()",
            "mongo_unreachable",
        ),
        ("node", "require('no-such-thing')", "missing_dependency"),
        ("node", "require('fs').readFileSync('nothing.csv')", "missing_file"),
        ("node", "require('child_process').spawn('no-such-program')", "missing_dependency"),
        ("node", "require('net').connect(PORT, '127.0.0.1')", "network_partition"),
        (
            "node",
            "for (const _ of 'ab') require('net').createServer().listen(PORT, '127.0.0.1')",
            "port_in_use",
        ),
        ("node", "null.x({ code: 'ENOSPC' })", "unknown"),
    ],
)
def test_what_real_programs_print(library, tmp_path, runtime, code, expected):
    program = sys.executable if runtime == "python" else tool("node", on_path=True)
    (tmp_path / "job").write_text(code.replace("PORT", str(free_port())))
    run = subprocess.run([program, "job"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode
    assert type_of(library, "the job failed", run.stderr) == expected
