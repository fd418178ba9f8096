import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle

import pytest

from lazarus_tasks.healers import Fault, probes
from lazarus_tasks.settings.load import ConfigError
from lazarus_tasks.settings.target import Probe
from tests.support import event, free_port, job_for
from tests.system.healers.certificates import certificate, serving
from tests.system.healers.support import Patient


def test_a_repeated_probe_keeps_its_login_and_headers_and_takes_no_cookie(tmp_path):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append([self.headers[name] for name in ("Authorization", "Host", "Cookie")])
            self.send_response(200)
            self.send_header("Set-Cookie", "backend=1")
            self.end_headers()
            self.wfile.write(b"all well")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:p%40ss@127.0.0.1:{server.server_port}/"
        probe = Probe(http=url, headers={"host": "shop"}, contains="well", timeout="20s")
        faults = [probes.look(probe, tmp_path, {}).fault for _ in range(2)]
        server.shutdown()
    assert faults == [Fault.GONE] * 2
    assert seen == [[f"Basic {b64encode(b'me:p@ss').decode()}", "shop", None]] * 2


def probed(folder, probe, defaults=2, **keys):
    return Patient(folder, {"defaults": defaults}, kind="service", probe=probe, **keys)


def checked(it, type="service_down", context=None, **fields):
    error = event(type=type, context=context or {})
    return it.healer.check(job_for(it.settings, "it", "RESTART_SERVICE", error, **fields))


def test_an_untrusted_certificate_is_no_outage(tmp_path):
    with serving(pem=certificate(tmp_path / "site.pem", 30)) as address:
        probe = {"http": f"https://{address}/", "timeout": "20s"}
        unsure = checked(probed(tmp_path, probe, defaults=1))
        assert unsure.wait and unsure.cause == "config_error" and "`ca`" in unsure.evidence
        assert probed(tmp_path, probe | {"ca": "site.pem"}).well()
        assert probed(tmp_path, probe | {"insecure": True}).well()
        assert "cannot be used" in probed(tmp_path, probe | {"ca": "absent"}).health().evidence
    assert probed(tmp_path, probe).health().fault is Fault.PRESENT


def test_an_expired_certificate_is_named_as_such(tmp_path):
    with serving(pem=certificate(tmp_path / "site.pem", -1)) as address:
        it = probed(tmp_path, {"http": f"https://{address}/", "ca": "site.pem", "timeout": "20s"})
        assert it.health().cause == "certificate_expired" and checked(it).wait


@pytest.fixture(scope="module")
def site():
    ended = threading.Event()

    def stall():
        yield b"all well"
        ended.wait()

    def answer(request):
        path = request.path
        request.send_response(302 if path.startswith("/to") else 503 if path == "/down" else 200)
        moves = {"/to": "/to", "/to-away": "http://127.0.0.1:1/"}
        request.send_header("Location", moves.get(path) or path.removeprefix("/to"))
        bodies = {"/stall": stall(), "/long": [bytes(3 * 2**20 - 3), b"all well"]}
        return bodies.get(path, [b"a page"])

    with serving(answer) as address:
        yield f"http://{address}"
        ended.set()


@pytest.mark.parametrize(
    ("path", "keys", "before", "now", "said"),
    [
        ("/to/down", {}, "gone", "present", "/down, which answered 503"),
        ("/to/sorry", {}, "gone", "cannot tell", "may be an error page"),
        ("/to/sorry", {"contains": "well"}, "present", "present", "without 'well'"),
        ("/to/login", {"status": 302}, "gone", "gone", "answered 302"),
        ("/to/login", {"strict": False}, "gone", "gone", "answered 302"),
        ("/to-away", {}, "gone", "cannot tell", "another server"),
        ("/to", {}, "gone", "cannot tell", "redirects again"),
        ("/stall", {"timeout": "2s"}, "gone", "present", "its body did not end"),
        ("/long", {"contains": "all well"}, "gone", "gone", "answered 200"),
    ],
)
def test_redirects_and_bodies_are_judged_under_the_new_defaults(
    tmp_path, site, path, keys, before, now, said
):
    probe = {"http": site + path, "timeout": "20s", **keys}
    assert probed(tmp_path, probe, defaults=1).health().fault == before
    reading = probed(tmp_path, probe).health()
    assert reading.fault == now and said in reading.evidence


def test_every_probe_of_a_list_must_pass(tmp_path, site):
    closed = free_port()
    passing = [{"http": site, "timeout": "20s"}, {"command": ["true"], "timeout": "20s"}]
    assert probed(tmp_path, passing).well()
    it = probed(tmp_path, [*passing, {"command": ["./absent"]}, {"tcp": f"127.0.0.1:{closed}"}])
    assert f"{closed} accepts no connection" in it.health().evidence
    assert it.healer.problems() == ["./absent is not found or not executable"]
    assert it.healer.addresses()[1] == ("127.0.0.1", closed)


def test_one_pass_does_not_clear_a_target_that_fails_now_and_then(tmp_path):
    codes = cycle([200, 200, 500])
    with serving(lambda request: request.send_response(next(codes))) as address:
        it = probed(tmp_path, {"http": f"http://{address}/", "timeout": "20s"})
        assert checked(it).fault is Fault.GONE
        assert checked(it, context={"intermittent": True}).fault is Fault.PRESENT


@pytest.mark.parametrize(
    ("type", "context", "defaults", "blind"),
    [
        ("service_down", {}, 2, False),
        ("port_in_use", {}, 2, False),
        ("pool_exhausted", {}, 2, True),
        ("service_down", {"missedHeartbeat": True}, 1, False),
        ("service_down", {"missedHeartbeat": True}, 2, True),
    ],
)
def test_a_passing_probe_clears_only_what_it_can_see(tmp_path, type, context, defaults, blind):
    it = probed(tmp_path, {"command": ["true"], "timeout": "20s"}, defaults, heartbeat="1m")
    reading = checked(it, type, context)
    assert (reading.blind, reading.fault) == (blind, "cannot tell" if blind else "gone")


def test_an_instance_is_put_into_the_address_only_as_declared(tmp_path, site):
    it = probed(tmp_path, {"http": site + "/{instance}", "timeout": "20s"}, each="instance")
    assert [checked(it, instance=name).fault for name in ("up", "down")] == ["gone", "present"]
    address = site.removeprefix("http://")
    keys = {"each": "instance", "match": {"instance": ["127.0.0.1:*"]}}
    for probe in ({"http": "http://{instance}/", "timeout": "20s"}, {"tcp": "{instance}"}):
        it = probed(tmp_path, probe, **keys)
        assert checked(it, instance=address).fault is Fault.GONE
        assert "`match` allows" in checked(it, instance=f"127.0.0.1:1@{address}").evidence


@pytest.mark.parametrize(
    ("probe", "keys", "hint"),
    [
        ({"http": "http://a/{instance}"}, {}, "has `each`"),
        ({"http": "http://{instance}/"}, {"each": "instance"}, "list the instances"),
        ({"http": "http://a/", "ca": "a.pem"}, {}, "only for an https"),
        ({"http": "http://a/", "tcp": "a:1"}, {}, "write a list"),
        (["curl", "a"], {}, "must name its way"),
    ],
)
def test_a_wrong_probe_is_refused(tmp_path, probe, keys, hint):
    with pytest.raises(ConfigError, match=hint):
        probed(tmp_path, probe, **keys)
