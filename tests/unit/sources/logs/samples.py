"""Logs in each format, with the severity and message of every event that they hold."""

import io
import json

from lazarus_tasks.sources.logs import read_stream
from tests.support import T0


def read(data, now=T0):
    return list(read_stream(io.BytesIO(data.encode() if isinstance(data, str) else data), now))


def gist(data):
    return [f"{event.get('severity', 'ERROR')} {event['message']}" for event in read(data)]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def docker(text, stream="stderr", second="00.000100000"):
    time = f"2026-01-05T11:00:{second}Z"
    return lines(
        *({"log": f"{row}\n", "stream": stream, "time": time} for row in text.splitlines())
    )


def journald(message, **fields):
    entry = {"__REALTIME_TIMESTAMP": "1767610800000000", "PRIORITY": "6", "_HOSTNAME": "web2"}
    return lines(entry | {"_SYSTEMD_UNIT": "cart.service", "MESSAGE": message} | fields)


PYTHON = """\
Traceback (most recent call last):
  File "/srv/cart.py", line 9, in total
    return prices[sku]
KeyError: 'thé'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/srv/cart.py", line 11, in total
    raise LookupError(sku)
LookupError: thé
"""
GO = """\
panic: assignment to entry in nil map [recovered]
\tpanic: again
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x48f1a2]

goroutine 7 [running]:
main.(*Cart).Add(0xc000012345, {0x4b2c10, 0x3})
\t/src/cart.go:21 +0x2e
created by main.main in goroutine 1
\t/src/main.go:9 +0x1a
exit status 2
"""
BUN = """\
 9 | const total = (cart) =>
10 |   cart.items.length;
       ^
TypeError: null is not an object (evaluating 'cart.items')
 code: "X"

      at total (/srv/cart.ts:10:3)

Bun v1.2.9 (Linux arm64)
"""
DOTNET = """\
Unhandled exception. System.AggregateException: One or more errors occurred. (locked)
 ---> System.IO.IOException: locked
   at Shop.Cart.Save() in /src/Cart.cs:line 8
   --- End of inner exception stack trace ---
   at Shop.Cart.Run()
--- End of stack trace from previous location ---
   at Program.Main()
"""
JAVA = """\
java.lang.IllegalStateException: pool closed
\tat shop.Pool.take(Pool.java:40)
Caused by: java.sql.SQLException: no route
Check the host name.
\tat shop.Driver.open(Driver.java:7)
\t... 3 common frames omitted
"""
TRACES = {
    "python": (PYTHON, "LookupError: thé"),
    "go": (GO, "panic: assignment to entry in nil map [recovered]"),
    "bun": (BUN, "TypeError: null is not an object (evaluating 'cart.items')"),
    "dotnet": (DOTNET, "System.AggregateException: One or more errors occurred. (locked)"),
    "java": (JAVA, "java.lang.IllegalStateException: pool closed"),
}

HEADERS = {
    "2026-01-05 11:00:00,120 - shop.cart - ERROR - no stock": "ERROR no stock",
    "2026-01-05 11:00:00,120 WARNING shop.cart: no stock": "WARN no stock",
    "2026-01-05 11:00:00,120 [ERROR] [Errno 28] full": "ERROR [Errno 28] full",
    "2026-01-05 11:00:00,120 INFO saw ERROR twice": "INFO saw ERROR twice",
    "2026-01-05 11:00:00 retrying after an ERROR reply": "INFO retrying after an ERROR reply",
    "CRITICAL:shop.cart:no stock": "CRITICAL no stock",
    "ERROR:    no stock": "ERROR no stock",
    "shop.cart - ERROR - no stock": "ERROR no stock",
    "[2026-01-05 11:00:00,120: ERROR/ForkPoolWorker-2] no stock": "ERROR no stock",
    "[2026-01-05 11:00:00 +0000] [81] [CRITICAL] WORKER TIMEOUT": "CRITICAL WORKER TIMEOUT",
    "2026-01-05 11:00:00.120 | ERROR    | shop.cart:add:12 - no stock": "ERROR no stock",
    "11:00:00.120 [main] ERROR c.shop.Cart - no stock": "ERROR no stock",
    "2026-01-05T11:00:00.120Z ERROR 81 --- [exec-1] c.shop.Cart   : no stock": "ERROR no stock",
    "[11:00:00 FTL] no stock": "CRITICAL no stock",
    "2026-01-05 11:00:00.120 +01:00 [ERR] no stock": "ERROR no stock",
    "2026-01-05 11:00:00.1200|ERROR|Shop.Cart|no stock": "ERROR Shop.Cart|no stock",
    "2026-01-05T11:00:00.120Z error: no stock": "ERROR no stock",
    "2026-01-05T11:00:00.120+00:00 ERROR cart: no stock": "ERROR no stock",
    "[11:00:00.120] ERROR (81): no stock": "ERROR no stock",
    "2026/01/05 11:00:00 [error] 81#81: *4 no upstream": "ERROR no upstream",
    "2026-01-05 11:00:00.120 UTC [81] FATAL:  too many clients": "ERROR too many clients",
    "2026-01-05 11:00:00.120 UTC [81] PANIC:  could not write": "CRITICAL could not write",
    "E0105 11:00:00.120000      81 cart.go:12] no stock": "ERROR no stock",
    "2026/01/05 11:00:00 failed to bind": "ERROR failed to bind",
    "[81:90:0105/110000.120000:ERROR:net/socket.cc:12] no route": "ERROR no route",
    '[81:81:0105/110000.120:INFO:CONSOLE(3)] "Error: x"': 'INFO "Error: x"',
    "ERROR 2026-01-05T11:00:00 +4ms service=llm error=no key stream": "ERROR error=no key stream",
    "[2026-01-05T11:00:00.120Z] [task] Failed to start": "ERROR [task] Failed to start",
    'ts=2026-01-05T11:00:00Z level=error msg="no \\"x\\"" err="EOF"': 'ERROR no "x": EOF',
    "level=info msg=done err=<nil>": "INFO done",
    "fail: Shop.Cart[12] no stock": "ERROR no stock",
    "Jan  5 11:00:00 web2 kernel: [  91.000100] EXT4-fs error (sda)": "ERROR EXT4-fs error (sda)",
    "Jan  5 11:00:00 web2 sshd[81]: Failed password for bo": "INFO Failed password for bo",
    "Jan  5 11:00:00 web2 backup[81]: done, 0 errors": "INFO done, 0 errors",
    "2026-01-05T11:00:00.120000+01:00 web2 cart[81]: WARNING low": "WARN low",
    '<11>1 2026-01-05T11:00:00Z web2 cart 81 - [a b="]"] no stock': "ERROR no stock",
    "/srv/cart.py:3: DeprecationWarning: old": "WARN /srv/cart.py:3: DeprecationWarning: old",
    "/srv/cart.js:12": "INFO /srv/cart.js:12",
    "12 | tea | 3.50": "INFO 12 | tea | 3.50",
}

OBJECTS = [
    ({"@timestamp": 1767610800, "log": {"level": "warn"}, "message": "low"}, "WARN low"),
    ({"component": "cart", "message": "INFO all\nis {well}"}, "ERROR INFO all\nis {well}"),
    ({"level": 30, "time": 1767610800000, "msg": "Error: quoted"}, "INFO Error: quoted"),
    ({"level": 60, "msg": "pay", "err": {"type": "E", "message": "no"}}, "CRITICAL pay: E: no"),
    ({"level": "error", "message": "pay", "stack": "Error: no\n at f"}, "ERROR pay: Error: no"),
    ({"event": "pay", "level": "error", "exception": PYTHON}, "ERROR pay: LookupError: thé"),
    (
        {"@t": "2026-01-05T11:00:00Z", "@mt": "{{{N}}} {T:0}", "N": 1, "T": 2.2, "@r": ["2"]},
        "INFO {1} 2",
    ),
    (
        {"Level": "Fatal", "MessageTemplate": "No {@X}", "Properties": {"X": "tea"}},
        "CRITICAL No tea",
    ),
    ({"LogLevel": "Error", "Category": "Shop", "Message": "pay", "EventId": 0}, "ERROR pay"),
    (
        {"Level": "Error", "Message": "pay", "Exception": {"ClassName": "E", "Message": "no"}},
        "ERROR pay: E: no",
    ),
    (
        {"t": {"$date": "2026-01-05T11:00:00Z"}, "s": "E", "id": 4, "msg": "Cannot start"}
        | {"attr": {"error": {"code": 9, "codeName": "Socket", "errmsg": "in use"}}},
        "ERROR Cannot start: Socket: in use",
    ),
    (
        {"service": "tools", "component": "io.py", "error_type": "OSError", "stack_trace": "..."},
        "ERROR OSError",
    ),
]

RECORDS = {
    "logged traceback": (f"ERROR:shop:total\n{PYTHON}", ["ERROR total: LookupError: thé"]),
    "warning with traceback": (f"WARNING:shop:total\n{PYTHON}", ["WARN total: LookupError: thé"]),
    "crash after a warning": (
        "WARNING:shop:slow\n" + PYTHON.replace("in total", "in <module>"),
        ["WARN slow", "ERROR LookupError: thé"],
    ),
    "traceback after info": (f"INFO:shop:up\n{PYTHON}", ["INFO up", "ERROR LookupError: thé"]),
    "two tracebacks": (PYTHON * 2, ["ERROR LookupError: thé"] * 2),
    "output after a traceback": (f"{PYTHON}ready\n", ["ERROR LookupError: thé", "INFO ready"]),
    "crash after an error": (f"ERROR pay\n{GO}", ["ERROR pay", f"ERROR {TRACES['go'][1]}"]),
    "logged java": (f"11:00:00 WARN pay\n{JAVA}", [f"WARN pay: {TRACES['java'][1]}"]),
    "body below a message": ('ERROR got:\n{"code": 7}\nINFO on\n', ["ERROR got:", "INFO on"]),
    "dotnet console": (
        "fail: Shop.Cart[0]\n      => RequestId:7\n      pay\n      System.Exception: no\n"
        "         at Shop.Cart.Pay()\ninfo: Shop[0]\n      Error: only quoted\n",
        ["ERROR pay: System.Exception: no", "INFO Error: only quoted"],
    ),
    "go server": (
        "2026/01/05 11:00:00 http: panic serving [::1]:5: boom\n" + GO.partition("\n\n")[2],
        ["ERROR http: panic serving [::1]:5: boom"],
    ),
    "chromium abort": (
        "[1:1:0105/110000.1:FATAL:a.cc(1)] Check failed\n#0 0x55 f()\nReceived signal 6\n"
        "#0 0x55 g()\n  r8: 00\n[end of stack trace]\nDevTools listening\n",
        ["CRITICAL Check failed: Received signal 6", "INFO DevTools listening"],
    ),
    "bun crash": (
        "Bun v1.2.9 (0a1b2c3d) Linux x64\nArgs: x\n\npanic(main thread): Bus error\n"
        "oh no: Bun has crashed.\n",
        ["CRITICAL panic(main thread): Bus error"],
    ),
    "docker crash later on": (
        docker("ERROR pay") + docker(PYTHON, second="03.000000000"),
        ["ERROR pay", "ERROR LookupError: thé"],
    ),
    "docker long line": (
        lines({"log": '{"level":50,"msg":"' + "x" * 5000, "stream": "stdout"})
        + docker('y"}', "stdout"),
        ["ERROR " + "x" * 5000 + "y"],
    ),
    "journald block": (
        journald("Dumped.\n\nStack trace of thread 8:\n#0  0x7f f", PRIORITY="2")
        + journald(list(b"\x1b[31mERROR\x1b[0m pay")),
        ["CRITICAL Dumped.", "ERROR pay"],
    ),
    "rsyslog escapes": (
        "Jan  5 11:00:00 web2 cart: ERROR total#012" + PYTHON.replace("\n", "#012"),
        ["ERROR total: LookupError: thé"],
    ),
}

MIXED = (
    "".join(f"{line}\n" for line in HEADERS)
    + lines(*(record for record, _ in OBJECTS))
    + "".join(text for text, _ in TRACES.values())
)
