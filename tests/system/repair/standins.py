"""Loopback stand-ins for the Messages API and for GitHub, spoken to by the real claude and gh."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def answer(self, path, body):
        return 200, "application/json", "{}"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, body))
        status, kind, text = self.server.answer(self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def edit(path, old, new):
    change = {"file_path": path, "old_string": old, "new_string": new}
    return [("Read", {"file_path": path}), ("Edit", change)]


def write(path, content):
    return [("Write", {"file_path": path, "content": content})]


class Model(StandIn):
    """Each item of `tries` is the tool calls of one run of the agent."""

    def __init__(self):
        super().__init__()
        self.tries, self.prompts, self.status = [], [], 200

    def tools(self):
        offered = {tool["name"] for tool in self.requests[0][1]["tools"]}
        return offered - {"DeferredToolPlaceholder"}

    def everything_sent(self):
        return json.dumps(self.requests)

    def answer(self, path, body):
        if self.status != 200:
            error = {"type": "authentication_error", "message": "invalid x-api-key"}
            return self.status, "application/json", json.dumps({"type": "error", "error": error})
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        if turn == 0:
            content = body["messages"][0]["content"]
            self.prompts.append(content if isinstance(content, str) else content[-1]["text"])
        calls = self.tries[len(self.prompts) - 1] if len(self.prompts) <= len(self.tries) else []
        if turn < len(calls):
            name, given = calls[turn]
            block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "The key was misspelt."}
        usage = {"input_tokens": 1000, "output_tokens": 10}
        message = {"id": f"msg_{turn}", "role": "assistant", "model": body["model"], "content": []}
        stop = {"stop_reason": "tool_use" if turn < len(calls) else "end_turn"}
        events = {
            "message_start": {"message": {**message, "type": "message", "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": stop, "usage": usage},
            "message_stop": {},
        }
        lines = (f"event: {k}\ndata: {json.dumps({'type': k, **v})}\n\n" for k, v in events.items())
        return 200, "text/event-stream", "".join(lines)


class GitHub(StandIn):
    def __init__(self):
        super().__init__()
        self.pulls, self.merges, self.checks = [], [], []
        self.merge_state, self.down = "CLEAN", False
        self.queues = False

    def answer(self, path, body):
        if self.down:
            return 500, "application/json", '{"message": "down"}'
        return 200, "application/json", json.dumps({"data": self._data(**body)})

    def _data(self, query, variables=None):
        if "createPullRequest" in query:
            number = len(self.pulls) + 1
            url = f"http://github.localhost/o/r/pull/{number}"
            pull = {"id": f"PR{number}", "number": number, "url": url, "state": "OPEN"}
            self.pulls.append(pull | variables["input"])
            return {"createPullRequest": {"pullRequest": {"id": pull["id"], "url": url}}}
        if "mergePullRequest" in query or "enablePullRequestAutoMerge" in query:
            self.merges.append(variables["input"])
            self.pulls[-1]["state"] = "OPEN" if self.queues else "MERGED"
            return {"mergePullRequest": {"clientMutationId": ""}}
        if "pullRequests(" in query:
            head = variables.get("headBranch") or variables.get("headRefName")
            states = variables.get("state") or variables.get("states") or ["OPEN"]
            found = [p for p in self.pulls if p["headRefName"] == head and p["state"] in states]
            return {"repository": {"pullRequests": {"totalCount": len(found), "nodes": found}}}
        if "pullRequest(" in query:
            checks = [{"__typename": "CheckRun", "conclusion": each} for each in self.checks]
            commit = {"oid": "0" * 40, "statusCheckRollup": {"contexts": {"nodes": checks}}}
            commits = {"nodes": [{"commit": commit}]}
            facts = {"statusCheckRollup": commits, "commits": commits}
            facts["mergeStateStatus"] = self.merge_state
            return {"repository": {"pullRequest": self.pulls[-1] | facts}}
        if "repository(" in query:
            repository = {"id": "R", "name": "r", "owner": {"login": "o"}}
            more = {"defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}
            return {"repository": repository | more}
        return {}
