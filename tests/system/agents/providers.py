"""A loopback stand-in for the OpenAI and Anthropic APIs. It needs only the standard library."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The status, the error's code, and its message.
REFUSALS = {
    "limited": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
    "broken": (500, "server_error", "The server had an error while processing your request."),
    "unavailable": (503, "service_unavailable", "The service is unavailable."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "retired": (404, "model_not_found", "The model does not exist."),
    "no quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "no credit": (400, "invalid_request_error", "Your credit balance is too low."),
    "revoked": (401, "invalid_api_key", "Incorrect API key provided."),
    "too long": (400, "context_length_exceeded", "This model's maximum context length is 8192."),
    "wrong request": (400, "invalid_request_error", "Unknown parameter: 'temprature'."),
}


class Provider(ThreadingHTTPServer):
    """`faults` gives a model one of REFUSALS, or `silent`, `dropped` or `cut off` (in a stream)."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def reset(self):
        self.faults, self.calls, self._lasts, self._began = {}, [], {}, {}

    def fail_for(self, seconds, model, fault):
        """Counted from the next call. A 429 says in Retry-After how long is left."""
        self.faults[model], self._lasts[model] = fault, seconds

    def fault_of(self, model):
        """The fault, and the seconds until it ends, if it does."""
        if not (lasts := self._lasts.get(model)):
            return self.faults.get(model), None
        left = self._began.setdefault(model, time.monotonic()) + lasts - time.monotonic()
        return self.faults.get(model) if left > 0 else None, left


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = request["model"]
        self.server.calls.append(model)
        fault, left = self.server.fault_of(model)
        if fault == "silent":
            self.server.closing.wait(60)
        elif fault in REFUSALS:
            status, code, message = REFUSALS[fault]
            error = {"type": "error", "error": {"type": code, "code": code, "message": message}}
            wait = {"Retry-After": str(int(left) + 1)} if left and status == 429 else {}
            self.answer(status, json.dumps(error), wait)
        elif fault != "dropped":
            form = _message if self.path.endswith("/messages") else _completion
            whole, events = form(model)
            if fault == "cut off":
                events = [{"type": "error", "error": {"message": "Overloaded", "code": 503}}]
            if not request.get("stream"):
                return self.answer(200, json.dumps(whole))
            lines = (
                f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events
            )
            self.answer(200, "".join(lines), {"Content-Type": "text/event-stream"})
        return None

    def answer(self, status, body, headers=None):
        with suppress(ConnectionError):
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
            for name, value in (usual | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _completion(model):
    """Each model answers with its own name."""
    said, common = {"role": "assistant", "content": model}, {"id": "1", "model": model}
    choice = {"index": 0, "finish_reason": "stop"}
    whole = common | {"object": "chat.completion", "choices": [choice | {"message": said}]}
    chunk = common | {"object": "chat.completion.chunk", "choices": [choice | {"delta": said}]}
    return whole, [chunk]


def _message(model):
    text = {"type": "text", "text": model}
    whole = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": [text]}
    whole["usage"] = {"input_tokens": 1, "output_tokens": 1}
    return whole, [{"type": "message_start", "message": whole}, {"type": "message_stop"}]
