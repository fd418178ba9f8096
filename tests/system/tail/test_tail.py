"""`lazarus tail` as a process, before a server whose answers the test decides."""

import gzip
import json
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import LAZARUS, lazarus, wait_for
from tests.unit.sources.logs.samples import PYTHON, lines


class Ingest(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.offered += events
        server.awake.wait()
        status = 413 if len(events) > server.limit else server.status
        bad = [at for at, event in enumerate(events) if event["message"] == "refuse me"]
        answer = {"error": "not now"}
        if status == 202:
            server.events += [event for at, event in enumerate(events) if at not in bad]
            answer = {"rejected": [{"index": at, "error": "too odd"} for at in bad]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Ingest) as server:
        server.events, server.offered, server.status, server.limit = [], [], 202, 1000
        server.awake = threading.Event()
        server.awake.set()
        url = f"http://127.0.0.1:{server.server_port}"
        server.tail = ["tail", "--url", url, "--data-dir", str(tmp_path / "data")]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


@pytest.fixture
def start(server):
    started = []

    def start(*args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([*LAZARUS, *server.tail, *args], text=True, **pipes))
        assert started[-1].stdout.readline().startswith("Reading")
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def heard(events):
    return [event["message"] for event in events]


def test_once_sends_errors_names_problems_and_resumes(server, tmp_path):
    log, old = tmp_path / "cart.log", tmp_path / "shop.log.2.gz"
    own = lines({"Component": "pay", "Message": "own", "id": "7"}, {"message": "refuse me"})
    log.write_text(f'INFO up\nERROR one\n{own}{{"password": "hunter2hunter2", \x07\n')
    old.write_bytes(gzip.compress(b"ERROR zipped\n"))
    server.limit = 1
    done = lazarus(*server.tail, "--once", "--environment", "staging", log, old)
    assert [(e["component"], e["environment"], e["message"]) for e in server.events] == [
        ("cart", "staging", "one"),
        ("pay", "staging", "own"),
        ("shop", "staging", "zipped"),
    ]
    assert server.events[1]["id"] == "7"
    assert f"{log}:4: rejected: too odd" in done.stderr
    assert f"{log}:5: unreadable" in done.stderr
    assert "hunter2" not in done.stderr and "\x07" not in done.stderr
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        1,
        "3 sent, 1 rejected, 1 unreadable.",
    )

    with log.open("a") as file:
        file.write("WARN two\n")
    options = ("--once", "--min-severity", "warning", "--component", "web")
    assert lazarus(*server.tail, *options, log, old).returncode == 0
    assert [(e["component"], e["message"]) for e in server.events[3:]] == [("web", "two")]


@pytest.mark.parametrize("status", [503, 401])
def test_input_that_the_server_refuses_is_spooled_redacted(server, tmp_path, status):
    server.status = status
    done = lazarus(*server.tail, "-", input="ERROR no mongodb://bo:hunter2hunter2@db/x\n")
    (spooled,) = tmp_path.glob("data/tail/*/spool/*")
    assert done.returncode == 1 and "not now" in done.stderr
    assert "hunter2" not in spooled.read_text()
    assert spooled.stat().st_mode & 0o077 == 0
    server.status = 202
    assert lazarus(*server.tail, "-", input="ERROR next\n").returncode == 0
    assert heard(server.events) == ["no mongodb://bo:[REDACTED]@db/x", "next"]
    assert not spooled.exists()


def test_the_first_releases_spool_is_sent_first_and_a_damaged_file_is_kept(server, tmp_path):
    server.status = 503
    lazarus(*server.tail, "-", input="ERROR newer\n")
    (folder,) = tmp_path.glob("data/tail/*/spool")
    older = '[["a.log:1", {"message": "one", "id": "1"}], ["a.log:2", {"message": "two"}]]'
    (folder / "01KE6Z0000AAAAAAAAAAAAAAAA.json").write_text(older)
    (folder / "01KE6Z0000BBBBBBBBBBBBBBBB.json").write_text(older[:30])
    server.status = 202
    assert "is damaged" in lazarus(*server.tail, "-", input="").stderr
    assert heard(server.events) == ["one", "two", "newer"]
    assert [path.read_text() for path in folder.iterdir()] == [older[:30]]


def test_an_outage_with_a_truncation_in_it_loses_nothing(server, start, tmp_path):
    log = tmp_path / "cart.log"
    server.status = 503
    process = start(str(log))
    log.write_text(PYTHON)
    wait_for(lambda: server.offered)
    log.write_text("ERROR after\n")
    server.status = 202
    wait_for(lambda: len(server.events) == 2)
    assert heard(server.events) == ["LookupError: thé", "after"]
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0


def test_a_kill_before_the_answer_means_a_resend_under_the_same_id(server, start, tmp_path):
    log = tmp_path / "cart.log"
    log.write_text(lines({"message": "one"}))
    server.awake.clear()
    process = start("--from-start", str(log))
    wait_for(lambda: server.offered)
    process.kill()
    process.wait()
    server.awake.set()
    assert lazarus(*server.tail, "--once", log).returncode == 0
    first, second = server.offered
    assert first == second


def test_sigterm_does_not_wait_for_a_hung_server_and_keeps_the_pipe_s_data(server, start):
    server.awake.clear()
    process = start("-")
    process.stdin.write(lines({"message": "one"}) + PYTHON)
    process.stdin.flush()
    wait_for(lambda: server.offered)
    process.terminate()
    assert process.wait(30) == 0
    server.offered = []
    server.awake.set()
    assert lazarus(*server.tail, "-", input="").returncode == 0
    assert heard(server.offered) == ["one", "LookupError: thé"]


def test_once_with_a_missing_file_says_so(server, tmp_path):
    done = lazarus(*server.tail, "--once", tmp_path / "absent.log")
    assert done.returncode == 1
    assert "absent.log: No such file" in done.stderr
