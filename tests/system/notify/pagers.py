"""What PagerDuty's Events API v2 and Opsgenie's Alert API do with a request."""

from urllib.parse import unquote, urlsplit

KEY = "0123456789abcdef0123456789abcdef"


class Pager:
    def __init__(self):
        self.alerts = []

    def open_alert(self, key):
        return next((a for a in self.alerts if a["key"] == key and a["open"]), None)

    def raise_alert(self, key, **fields):
        """A key that has an open alert opens no other."""
        if not (key and self.open_alert(key)):
            self.alerts.append({"key": key, "open": True, "count": 0, **fields})
        alert = self.open_alert(key)
        alert["count"] += 1
        return alert


class PagerDuty(Pager):
    def __call__(self, request):
        event, invalid = request.json, (400, {}, {"status": "invalid event"})
        key, payload = event.get("dedup_key"), event.get("payload", {})
        if (request.method, request.path) != ("POST", "/v2/enqueue"):
            return 404, {}, ""
        if event.get("routing_key") != KEY or len(key or "") > 255:
            return invalid
        if event["event_action"] == "trigger":
            known = payload.get("severity") in ("critical", "error", "warning", "info")
            if not (known and payload.get("source") and 0 < len(payload["summary"]) <= 1024):
                return invalid
            self.raise_alert(key).update(payload, text=payload["summary"], links=event.get("links"))
        elif event["event_action"] != "resolve" or not key:
            return invalid
        elif alert := self.open_alert(key):
            alert["open"] = False
        return 202, {}, {"status": "success", "dedup_key": key}


class Opsgenie(Pager):
    def __call__(self, request):
        if request.headers["Authorization"] != f"GenieKey {KEY}":
            return 401, {}, {"message": "Could not authenticate"}
        url, body = urlsplit(request.path), request.json
        if len(body.get("message", "")) > 130 or len(body.get("description", "")) > 15_000:
            return 422, {}, {"message": "Request body is not processable"}
        match request.method, url.path.split("/")[1:], url.query:
            case "POST", ["v2", "alerts"], "":
                self.raise_alert(body.get("alias"), text=body["message"], **body)
            case "POST", ["v2", "alerts", alias, "close"], "identifierType=alias":
                (self.open_alert(unquote(alias)) or {}).update(open=False)
            case "PUT", ["v2", "alerts", alias, field], "identifierType=alias":
                name = "text" if field == "message" else field
                (self.open_alert(unquote(alias)) or {})[name] = body[field]
            case _:
                return 404, {}, {"message": "No handler found"}
        return 202, {}, {"result": "Request will be processed", "requestId": "1"}
