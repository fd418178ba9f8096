"""The operator's webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Pager:
    def __init__(self, address: str = "127.0.0.1") -> None:
        self.notices: list[dict[str, Any]] = []
        notices = self.notices

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                length = int(self.headers["Content-Length"])
                if len(body := self.rfile.read(length)) == length:
                    notices.append(json.loads(body))
                    self.send_response(204)
                    self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer((address, 0), Handler)
        self.url = f"http://{address}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def incidents(self) -> set[str]:
        """Those that the operator was paged about, singly or in a digest."""
        pages = [n for n in self.notices if n["kind"] in ("escalated", "emergency")]
        return {i for page in pages for i in page["data"].get("incidentIds", [page["incidentId"]])}

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
