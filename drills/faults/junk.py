"""What must not be on a queue. Each piece carries a mark, by which its dead letter is known."""

import base64
import json
import uuid
from typing import Any


def envelope(body: Any, headers: dict[str, Any] | None = None, **more: Any) -> bytes:
    """A message as kombu writes it."""
    text = body if isinstance(body, str) else json.dumps(body)
    message = {
        "body": base64.b64encode(text.encode()).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {"task": "lazarus.ingest", "id": str(uuid.uuid4())} | (headers or {}),
        "properties": {
            "body_encoding": "base64",
            "delivery_tag": str(uuid.uuid4()),
            "delivery_info": {"exchange": "", "routing_key": "celery"},
        },
    }
    return json.dumps(message | more).encode()


def pieces(mark: str) -> dict[str, bytes]:
    call = [[{"no message": mark}], {}, {}]
    return {
        "not JSON": f"<{mark}>".encode(),
        "not UTF-8": b"\xff\xfe " + mark.encode(),
        "no envelope": json.dumps([mark]).encode(),
        "nested too deeply": f'["{mark}", {"[" * 20_000}'.encode(),
        "an unknown type": envelope(call, mark=mark, x={"__type__": "Foo", "__value__": 1}),
        "a bad decimal": envelope(call, mark=mark, x={"__type__": "decimal", "__value__": "x"}),
        "no properties": envelope(call, mark=mark, properties=None),
        "not base64": envelope("A", mark=mark).replace(b"QQ==", b"Q"),
        "the crash-looping body": envelope([mark]),
        "a body that is not JSON": envelope("{" + mark),
        "pickle": envelope(mark, **{"content-type": "application/x-python-serialize"}),  # type: ignore[arg-type]
        "an unknown encoding": envelope([mark], **{"content-encoding": "klingon"}),  # type: ignore[arg-type]
        "an unknown compression": envelope(call, {"compression": "application/x-nothing"}),
        "an unknown task": envelope(call, {"task": "lazarus.nothing"}),
        "a task that is no name": envelope(call, {"task": [1]}),
        "no headers": envelope(call).replace(b'"headers"', b'"others"'),
        "wrong arguments": envelope(call, {"task": "lazarus.heal"}),
        "no event, with a bad ETA": envelope(call, {"eta": "soon", "expires": [], "timelimit": 3}),
    }
