"""A loopback stand-in for an OpenAI-compatible model API."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = ("first", "second", "third", "titles")
TOO_LONG = "This model's maximum context length is 8192 tokens. However, you requested 9500 tokens."
_REFUSALS = {
    "overflow": (400, "context_length_exceeded", TOO_LONG),
    "limited": (429, "rate_limit_exceeded", "Rate limit reached for requests. Try again later."),
    "denied": (401, "invalid_api_key", "Incorrect API key provided."),
}


class ModelServer(ThreadingHTTPServer):
    """Each model answers, unless `behave` says otherwise. `calls` lists (model, prompt)."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = []
        self.behaviours = {}
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def behave(self, **behaviours):
        """By model: overflow, limited, denied, held (until `released` is set), or a function of
        the prompt that returns one of those, None to answer, or a (tool, arguments) to call."""
        self.behaviours = behaviours
        self.calls.clear()
        self.released.set()
        self.released = threading.Event()

    def asked(self, model):
        return [prompt for name, prompt in self.calls if name == model]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = request["model"]
        prompt = json.dumps([m for m in request["messages"] if m["role"] != "system"])
        released, behaviour = self.server.released, self.server.behaviours.get(model)
        self.server.calls.append((model, prompt))
        if callable(behaviour):
            behaviour = behaviour(prompt)
        if behaviour == "held":
            released.wait(120)
        if isinstance(behaviour, tuple):
            function = {"name": behaviour[0], "arguments": json.dumps(behaviour[1])}
            call = {"index": 0, "id": "call_1", "type": "function", "function": function}
            self.stream({"tool_calls": [call]}, "tool_calls")
        elif behaviour in _REFUSALS:
            status, code, message = _REFUSALS[behaviour]
            error = {"message": message, "type": "invalid_request_error", "code": code}
            self.answer(status, "application/json", json.dumps({"error": error}))
        else:
            self.stream({"content": f"answered by {model}"}, "stop")

    def stream(self, delta, finish):
        usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 24}
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        lines = [*map(json.dumps, chunks), "[DONE]"]
        self.answer(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def answer(self, status, content_type, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
