"""Servers' own ways: a prefix on every line, a crash at a low level, an odd level or time."""

import pytest

from tests.unit.sources.logs.samples import JAVA, PYTHON, TRACES, gist, read

PREFIXES = [
    "3|cart     | ",
    "11:00:00 web.1    | ",
    "[pod/cart-7d9f/app] ",
    "(Worker_0 pid=81) ",
    "[rank0]: ",
    "2026-01-05T11:00:00.120000+00:00 app[web.1]: ",
]
HEADERS = [
    "ERROR 01-05 11:00:00 [core.py:7] ",
    "2026-01-05 11:00:00,{n:03} ERROR shop.cart: ",
    "[2026-01-05 11:00:00,{n:03}: ERROR/MainProcess] ",
    "[Mon Jan 05 11:00:00.{n:06} 2026] [wsgi:error] [pid 81:tid 9] [remote 10.0.0.9:5100] ",
    "11:00:00,{n:03} ERROR [stderr] (default task-1) ",
    "E0105 11:00:00.{n:06}      81 cart.go:12] ",
]


def errors(text):
    return [event for event in read(text) if event["severity"] in ("ERROR", "CRITICAL")]


def prefixed(prefix, text):
    return "".join(f"{prefix.format(n=n)}{row}\n" for n, row in enumerate(text.splitlines()))


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("runtime", TRACES)
def test_a_trace_with_its_processs_name_on_every_line(runtime, prefix):
    text, message = TRACES[runtime]
    assert gist(prefixed(prefix, text)) == [f"ERROR {message}"]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize(
    "text, message",
    [
        (PYTHON, "LookupError: thé"),
        (f"no total\n{PYTHON}", "no total: LookupError: thé"),
        (JAVA.replace("Check the host name.\n", ""), "IllegalStateException: pool closed"),
    ],
    ids=["python", "logged", "java"],
)
def test_a_trace_with_a_header_on_every_line(header, text, message):
    event, after = read(prefixed(header, f"{text}the next one"))
    assert message.split(": ", 1)[-1] in event["message"]
    assert event["stackTrace"].splitlines()[-1] == text.splitlines()[-1]
    assert after["message"].endswith("the next one")


RUBY = "E, [2026-01-05T11:00:00.120000 #81] ERROR -- : "
RAILS = "\nKeyError (no tea):\n\napp/models/cart.rb:3:in `add'\nrack (3.1.0) lib/a.rb:9:in 'call'"
PHP = "Stack trace:\n#0 /srv/cart.php(3): add()\n#1 {main}\n"
POSTGRES = "2026-01-05 11:00:00.120 CET [81] "


@pytest.mark.parametrize(
    "text, message, last",
    [
        (RUBY + RAILS, "KeyError (no tea)", "lib/a.rb"),
        (RUBY + prefixed("[a1] ", RAILS), "KeyError (no tea)", "lib/a.rb"),
        (prefixed(f"{RUBY}[a1] ", RAILS), "KeyError (no tea)", "lib/a.rb"),
        ("a.rb:3:in 'add': no tea (KeyError)\n\tfrom a.rb:9:in '<main>'", "no tea", "<main>"),
        (
            f"[05-Jan-2026 11:00:00 Europe/Berlin] PHP Fatal error:  Uncaught Error: no tea\n{PHP}"
            "  thrown in /srv/cart.php on line 3",
            "no tea",
            "thrown in",
        ),
        (
            '[2026-01-05 11:00:00] local.ERROR: no tea {"exception":"[object] (Error: no tea)\n'
            '[stacktrace]\n#0 /srv/cart.php(3): add()\n"} ',
            "no tea",
            "cart.php",
        ),
        (
            f"{POSTGRES}ERROR:  no tea\n{POSTGRES}STATEMENT:  SELECT 'error: x'\n\tFROM cart",
            "no tea",
            "FROM cart",
        ),
        (
            "#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n"
            "#  SIGSEGV (0xb) at pc=0x7f, pid=81\n#",
            "A fatal error",
            "SIGSEGV",
        ),
    ],
    ids=["rails", "tagged", "headed", "ruby", "php", "laravel", "postgres", "jvm"],
)
def test_a_record_of_several_lines_is_one_event(text, message, last):
    (event,) = read(text)
    assert event["severity"] in ("ERROR", "CRITICAL")
    assert message in event["message"]
    assert last in event["stackTrace"]


SYSTEMD = "Jan  5 11:00:00 h systemd[1]: cart.service: Main process exited, "


@pytest.mark.parametrize(
    "line, is_error",
    [
        (f"{POSTGRES}LOG:  checkpointer process (PID 9) was terminated by signal 6: Aborted", True),
        (f"{POSTGRES}LOG:  background worker (PID 9) was terminated by signal 15", False),
        (f"{SYSTEMD}code=killed, status=9/KILL", True),
        (f"{SYSTEMD}code=exited, status=203/EXEC", True),
        (f"{SYSTEMD}code=exited, status=143/n/a", False),
        (f"{SYSTEMD}code=killed, status=15/TERM", False),
        ("2026-01-05 11:00:00,120 WARN exited: cart (exit status 1; not expected)", True),
        ("2026-01-05 11:00:00,120 INFO exited: cart (exit status 0; expected)", False),
        ("2026-01-05 11:00:00,120 INFO gave up: cart entered FATAL state, too many retries", True),
        ("[05-Jan-2026 11:00:00] WARNING: [pool www] child 9 exited on signal 11 (SIGSEGV)", True),
        ("[05-Jan-2026 11:00:00] NOTICE: [pool www] child 9 exited with code 0", False),
        ("[Mon Jan 05 11:00:00.1 2026] [core:notice] [pid 1] child pid 9 exit signal Abort", True),
        ("[2026-01-05 11:00:00 +0000] [1] [WARNING] Worker 9 was terminated due to signal 9", True),
        ("[WARNING]  (8) : Server shop/web1 is DOWN, reason: Layer4 connection problem", True),
        ("PM2 log: App [cart:0] exited with code [1] via signal [SIGINT]", True),
        ("PM2 log: App [cart:0] exited with code [0] via signal [SIGINT]", False),
        ("cart-1 exited with code 137", True),
        ("cart-1 exited with code 0", False),
        ('10.0.0.9 - - "GET / HTTP/1.1" 200 7 "-" "HARAKIRI ON WORKER 1, out of memory"', False),
        ("Mon Jan  5 11:00:00 2026 - *** HARAKIRI ON WORKER 1 (pid: 9, try: 1) ***", True),
        ("[81] ! Terminating timed out worker (Worker 0 failed to check in): 9", True),
        ("81:M 05 Jan 2026 11:00:00.120 # Redis 8.0.1 crashed by signal: 7, si_code: 2", True),
        ("81:M 05 Jan 2026 11:00:00.120 # User requested shutdown...", False),
    ],
)
def test_a_crash_is_an_error_at_any_level(line, is_error):
    assert len(errors(line)) == is_error


@pytest.mark.parametrize("level, raised_from", [("WARN", "WARN"), ("ERRO", None)])
def test_a_crash_keeps_the_level_that_it_was_raised_from(level, raised_from):
    [event] = errors(f"2026-01-05 11:00:00,120 {level} exited: cart (exit status 1; not expected)")
    assert event.get("context", {}).get("raisedFrom") == raised_from


def test_a_session_that_was_ended_on_purpose_is_an_error_only_to_its_client():
    said = "FATAL:  terminating connection due to administrator command"
    assert (len(errors(POSTGRES + said)), len(errors(said))) == (0, 1)


@pytest.mark.parametrize(
    "line, severity, has_time",
    [
        ("81:S 05 Jan 2026 11:00:00.120 # no tea", "WARN", True),
        ("81:M 05 Jan 2026 11:00:00.120 * no tea", "INFO", True),
        ("F, [2026-01-05T11:00:00.120000 #81] FATAL -- shop: no tea", "CRITICAL", True),
        ("[2026-01-05T11:00:00.120000+00:00] request.EMERGENCY: no tea", "CRITICAL", True),
        ("[E 260105 11:00:00 web:1875] no tea", "ERROR", False),
        ("[C 2026-01-05 11:00:00.120 ServerApp] no tea", "CRITICAL", True),
        ("2026-01-05T11:00:00Z E! no tea", "ERROR", True),
        ("ERRO[0012] no tea", "ERROR", False),
        ("FATA[2026-01-05T11:00:00Z] no tea", "CRITICAL", True),
        ("ERROR 01-05 11:00:00 core.py:7] no tea", "ERROR", False),
        ("11:00AM ERR no tea", "ERROR", False),
        ("260105 11:00:00 [ERROR] no tea", "ERROR", False),
        ("1767610800.120 ERROR no tea", "ERROR", True),
        ("[81] 2026/01/05 11:00:00.120000 [FTL] no tea", "CRITICAL", True),
        ("2026-01-05T11:00:00.120000Z 0 [ERROR] [MY-010262] [Server] no tea", "ERROR", True),
        ("2026.01.05 11:00:00.120000 [ 81 ] {} <Error> no tea", "ERROR", True),
        ("[2026-01-05 11:00:00.120][81][critical][main] no tea", "CRITICAL", True),
        ("[2026-01-05T11:00:00,120][ERROR][o.e.b.Bootstrap] [n1] no tea", "ERROR", True),
        ("05-Jan-2026 11:00:00.120 SEVERE [main] no tea", "ERROR", True),
        ("2026-01-05T11:00:00.120Z pid=81 tid=x1 ERROR: no tea", "ERROR", True),
        ("[Mon Jan 05 11:00:00.120000 2026] [proxy_http:error] [pid 81] no tea", "ERROR", True),
        ("[2026-01-05 11:00:00,120] {jobs.py:12} ERROR - no tea", "ERROR", True),
    ],
)
def test_an_unusual_level_or_time(line, severity, has_time):
    (event,) = read(line)
    assert (event["severity"], event["message"]) == (severity, "no tea")
    assert event.get("occurredAt", "")[:19] == ("2026-01-05T11:00:00" if has_time else "")
