"""Severity, from a stated level or else from the wording."""

import re2

_WORDS = {
    "DEBUG": "trace trce trc debug dbug dbg verbose vrb fine finer finest silly",
    "INFO": "info inf information informational notice log config http success default",
    "WARN": "warn warning wrn",
    "ERROR": "error err eror erro fail severe exception dpanic",
    "CRITICAL": "critical crit fatal ftl fata panic alert emerg emergency",
}
LEVELS = {word: severity for severity, words in _WORDS.items() for word in words.split()}
SYSLOG = ("CRITICAL", "CRITICAL", "CRITICAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
LETTERS = {"D": "DEBUG", "I": "INFO", "W": "WARN", "E": "ERROR", "F": "CRITICAL"}
SERIOUS = ("ERROR", "CRITICAL")
_PINO = ("DEBUG", "DEBUG", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")

_WARNING = rb"warn(?:ing)?[:\]]"
_DENIAL = rb"\bno errors?\b|\bwithout error|\berror\W{1,3}(?:none|null|nil|false)"
# A line of an access log quotes whatever a visitor has sent.
_REQUEST = rb'"[A-Z]+ \S+ HTTP/[\d.]+" \d{3}\b|\b(?:GET|POST|PUT|HEAD) /\S* => generated '
_FAILURE = (
    rb"(?:^|[^\w/=-])(?:error|fatal|panic)(?:[:!\]]|$)|(?-i:[a-z](?:Error|Exception)(?::| \[))"
    rb"|(?:^|[:\]] )(?:error|fatal|cannot|can't|could not|couldn't|unable to|uncaught|unhandled) "
    rb"|\bfailed(?: to |:| with )|(?:^|[a-z] )failed\.?$|\bpanic serving\b|\bkernel panic\b"
    rb"|out of memory\b|\bsegfault at |segmentation fault|core dumped|dumped core|^killed$"
    rb"|general protection fault|\bi/o error|-fs error|\bBUG: |read-only file system"
    rb"|no space left on device|cannot allocate memory|too many open files|permission denied"
    rb"|connection refused|network is unreachable|command not found|\bunit \S+ entered failed"
)
# SIGHUP, SIGINT, SIGQUIT and SIGTERM are how a program is asked to stop.
_DEADLY = rb"\W{0,3}(?:(?:4|6|7|8|9|11)\b|(?:SIG)?(?:ILL|ABRT|BUS|FPE|KILL|SEGV)\b|Segm|Abort|Bus )"
# What supervisors and servers say, often at a low level, when a process has died or hangs.
_CRASH = (
    rb"(?:(?:terminated|killed|crashed|died|exited|exit) (?:by|with|on|due to|from) signal"
    rb"|mysqld got signal|exit signal|\] via signal)"
    + _DEADLY
    + rb"|was sent SIG(?:KILL|SEGV|ABRT)"
    rb"|\.service: (?:Main process exited, code=(?:dumped|killed, status=(?:4|6|7|8|9|11)/"
    rb"|exited, status=(?:[1-9]\d?|1[0-25-9]\d|13[1-9]|2\d\d)/)"
    rb"|Failed with result|Start request repeated too quickly|Watchdog timeout)"
    rb"|killed by the OOM killer|; not expected\)|entered FATAL state|too many unstable restarts"
    rb"|exited with code \[[1-9]|^\S+[-_]\d+ exited with code (?:[1-9]\d?|13[4-9])\b"
    rb"|DAMN ! worker|HARAKIRI ON|listen queue of socket .* full|Terminating timed out worker"
    rb"|server reached (?:pm\.)?max_children|\bServer \S+/\S+ is DOWN"
    rb"|State changed from \w+ to crashed"
)


def _any_of(*patterns: bytes) -> re2.Set:
    found = re2.Set.SearchSet()
    for pattern in patterns:
        found.Add(b"(?i)" + pattern)
    found.Compile()
    return found


_WORDING, _CRASHES = _any_of(_WARNING, _DENIAL, _REQUEST, _FAILURE), _any_of(_CRASH, _REQUEST)


def stated(level: object) -> str | None:
    if isinstance(level, str):
        if not (level.isascii() and level.isdigit() and len(level) < 4):
            return LEVELS.get(level.strip().lower())
        level = int(level)
    if type(level) is int and level >= 0:
        return SYSLOG[level] if level < len(SYSLOG) else _PINO[min(level // 10, 6)]
    return None


def worded(message: str) -> str:
    """For a line that states no level. Only the stock phrases of failure count."""
    found = _WORDING.Match(message[:1000].encode(errors="replace"))
    return ("WARN", "INFO", "INFO", "ERROR")[min(found)] if found else "INFO"


def at_least_crash(severity: str, message: str) -> str:
    """A crash is an error, whatever level its logger gave it."""
    if severity not in ("INFO", "WARN"):
        return severity
    return "ERROR" if _CRASHES.Match(message[:1000].encode(errors="replace")) == [0] else severity
