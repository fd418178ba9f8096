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
_FAILURE = (
    rb"(?:^|[^\w/=-])(?:error|fatal|panic)(?:[:!\]]|$)|(?-i:[a-z](?:Error|Exception)(?::| \[))"
    rb"|(?:^|[:\]] )(?:error|fatal|cannot|can't|could not|couldn't|unable to|uncaught|unhandled) "
    rb"|\bfailed(?: to |:| with )|(?:^|[a-z] )failed\.?$|\bpanic serving\b|\bkernel panic\b"
    rb"|out of memory\b|\bsegfault at |segmentation fault|core dumped|dumped core|^killed$"
    rb"|general protection fault|\bi/o error|-fs error|\bBUG: |read-only file system"
    rb"|no space left on device|cannot allocate memory|too many open files|permission denied"
    rb"|connection refused|network is unreachable|command not found|\bunit \S+ entered failed"
)
_WORDING = re2.Set.SearchSet()
for _pattern in (_WARNING, _DENIAL, _FAILURE):
    _WORDING.Add(b"(?i)" + _pattern)
_WORDING.Compile()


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
    return ("WARN", "INFO", "ERROR")[min(found)] if found else "INFO"
