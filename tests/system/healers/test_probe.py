"""A probe's request is made once, and still says the same each time."""

import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

from lazarus_tasks.healers import Fault, probes
from lazarus_tasks.settings.target import Probe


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
