import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.settings.load import ConfigError
from tests.support import event, free_port, job_for, wait_for
from tests.system.healers.support import Patient, start

END = ("END_IDLE_TRANSACTIONS", "connections_full")


@pytest.fixture(scope="module")
def server():
    """The address of a PostgreSQL that has ten slots for the role `shop`."""
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        pytest.skip("PostgreSQL is not installed; .ci/run installs it")
    with tempfile.TemporaryDirectory() as data:
        how = {"cwd": data} | ({"user": "nobody"} if os.getuid() == 0 else {})
        shutil.chown(data, how.get("user", os.getuid()))
        init = [found[-1] / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run(init, check=True, capture_output=True, **how)
        port = free_port()
        options = ["-p", port, "-h", "127.0.0.1", "-k", data, "-N", "13"]
        process = start([found[-1] / "postgres", "-D", data, *options], **how)
        try:
            ready = [found[-1] / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0, 60)
            with psycopg.connect(url(address := f"127.0.0.1:{port}")) as admin:
                admin.execute("CREATE ROLE shop LOGIN")
            yield address
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def url(address, user="postgres"):
    return f"postgresql://{user}:hunter2@{address}/postgres"


def database(folder, address, after="1ms", user="postgres"):
    keys = {"endIdleTransactionsAfter": after, "pingTimeout": "20s"}
    return Patient(folder, kind="database", url=url(address, user), **keys)


@pytest.fixture
def connect(server):
    def connect(in_transaction):
        session = psycopg.connect(url(server, "shop"), autocommit=not in_transaction)
        stack.callback(session.close)
        session.execute("SELECT 1")
        return session

    with psycopg.connect(url(server), autocommit=True) as admin:
        count = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'shop'"
        wait_for(lambda: admin.execute(count).fetchone() == (0,))
    with ExitStack() as stack:
        yield connect


def test_only_old_idle_transactions_are_ended_and_only_when_slots_run_out(
    tmp_path, server, connect
):
    it, pooled, stuck = database(tmp_path, server), connect(False), [connect(True)]
    assert it.attempt(*END).outcome == "not_needed"
    stuck += [connect(True) for _ in range(8)]
    assert database(tmp_path, server, user="shop").well()
    patient = database(tmp_path, server, after="1h")
    job = job_for(patient.settings, "it", END[0], event(type=END[1]))
    assert patient.healer.check(job).wait
    wait_for(lambda: "shop@postgres: idle in transaction" in str(it.healer.evidence(job)))

    tried = it.attempt(*END)

    assert tried.outcome == "verified" and "9 × shop@postgres" in tried.said
    assert pooled.execute("SELECT 1").fetchone() == (1,)
    with pytest.raises(psycopg.Error):
        stuck[0].execute("SELECT 1")
    assert "hunter2" not in tried.said + it.healer.describe(job.step)


def test_slots_that_other_sessions_fill_are_named(tmp_path, server, connect):
    sessions = [connect(False) for _ in range(10)]
    tried = database(tmp_path, server).attempt(*END)
    assert tried.final and "10 × shop@postgres idle" in tried.said
    assert all(session.execute("SELECT 1") for session in sessions)


def test_a_refused_login_is_no_outage_but_a_closed_port_is(tmp_path, server):
    assert database(tmp_path, server, user="nobody").health().cause == "config_error"
    it = database(tmp_path, f"127.0.0.1:{(port := free_port())}")
    assert it.health().fault is Fault.PRESENT and it.healer.addresses() == [("127.0.0.1", port)]


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("mongodb://db", "starts postgresql://"),
        ("postgresql://a:hunter2@db/?x=1", "cannot be read"),
    ],
)
def test_a_wrong_url_is_refused(tmp_path, written, hint):
    with pytest.raises(ConfigError, match=hint) as refusal:
        Patient(tmp_path, kind="database", url=written, endIdleTransactionsAfter="1m")
    assert "hunter2" not in str(refusal.value)
