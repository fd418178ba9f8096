"""A message without the parts that change from one report of a fault to the next.

This is part of fingerprint recipe v1. Once released it never changes: open incidents would split.

Two steps keep a storm cheap. One pass turns every word with a digit into `0`, which makes most
repeats equal; the many rules after it run once for each such shape. All patterns take linear time:
each starts at the beginning of a word, and repeats are possessive or bounded.
"""

import re
from functools import lru_cache

import re2

HOLE = "<*>"
# Of a longer shape, only this much of the start and of the end counts.
_EDGE = 2048

_REASONS = (
    "bad |unauthori|payment req|forbidden|not (?:found|allowed|accept|impl)|method not|conflict"
    "|request (?:time|entity)|gone|precondition|payload too|unsupported|unprocessable|too many req"
    "|internal server|server error|client error|service (?:temp|unav)|gateway time|overloaded"
    "|status code|error"
)
# Numbers that say what went wrong, and so which remedy fits. The one group of each is kept.
_CODES = re2.compile(
    "(?i)"
    + "|".join(
        (
            r"(?:\bhttp(?:/[\d.]+)?|status(?:[ _]?code)?(?: of)?|response|respond(?:ed)?(?: with)?"
            r"""|returned|\bgot|received|failed with|\b(?:get|post|put|patch|delete) \S+(?: ->)?)"""
            r"""[ :="'(\[]{1,4}([45]\d\d)(?:[^\w.]|\.\D|\.?$)""",
            rf"(?:^|[^\w.:-])([45]\d\d)[ :)(-]{{1,3}}(?:{_REASONS})",
            r"(?:errno|error|exception|\berr|code|exit(?:ed)?(?: status| with(?: status)?)?|\brc|signal"
            r"""|sqlstate)[ :="'(\[#]{1,4}(-?\d{1,5}|\d\d[0-9a-z]\d\d)(?:[^\w.:/-]|[.:]\D|[.:]?$)""",
            r"\b(0x[8c]0[0-9a-f]{6})\b",
            r"(?-i:\b((?:ORA|PLS|TNS)-\d{5}|(?:E|TS|CS|MSB|NU|CVE)\d{4,5}|E2BIG)\b)",
            r"(?-i:\b([A-Z][A-Za-z]*\d[A-Za-z\d]*(?:Error|Exception))\b)",
        )
    )
)
_HAS_CODE = re2.Set.SearchSet()
_HAS_CODE.Add(_CODES.pattern)
_HAS_CODE.Compile()
# A kept number passes the masks written in other digits.
_DIGITS = "0123456789"
_SAFE_DIGITS = "".join(chr(0xFF10 + digit) for digit in range(10))
_PROTECT = str.maketrans(_DIGITS, _SAFE_DIGITS)
_RESTORE = str.maketrans(_SAFE_DIGITS, _DIGITS)
_MAX_CODES = 16

_WITH_DIGIT = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]*+[0-9][A-Za-z0-9]*+")

_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|sday|nesday|rsday|urday)?"
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    "|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_UNIT = (
    r"(?:(?i:[kmgt]i?b(?:/s)?|bytes?|[mnµu]s|(?:milli|micro|nano|m)?sec(?:ond)?s?|min(?:ute)?s?"
    r"|hours?|days?|[ap]m)|[BsZ]|UTC|GMT|[A-Z]{1,2}[SD]T|CET)"
)
_SUBJECT = (
    "user(?:_?name)?|logname|login|account|tenant|customer|owner|e?mail|host(?:_?name)?|server|node"
    "|pod|peer|addr(?:ess)?|ip|id|path|file|dir|url|uri|session|trace|span|thread"
)
_PLAIN = (
    "(?:is|was|has|had|not|does|did|can|cannot|could|must|may|should|will|and|or|to|for|from|with"
    "|in|on|of|by|at|as|the|a|an|already|name|id|data|input|agent|error|[a-z]{3,20}(?:ed|ing|ion))"
)
_PATH = r"""[^\s"'`,;()<>\[\]{}|]"""
_START = r"(?<![\w.$@+%~-])"


def _is_random(word: str) -> bool:
    """Words in camel case change case far less often than random letters do."""
    return 4 * len(re.findall(r"[a-z][A-Z]|[A-Z]{2}(?=[a-z])", word)) >= len(word)


def _name(found: re.Match[str]) -> str:
    """A run of letters, digits and joining marks: an id or a host, or else a name in the code."""
    word = found[0]
    if "0" not in word and "@" not in word:
        is_host = word.islower() and (
            word.count(".") > 1
            or re.search(r"\.(?:com|net|org|io|dev|local|internal|[a-z]{2})$", word)
        )
        return "0" if is_host or (len(word) >= 12 and _is_random(word)) else word
    # As in psycopg2.errors.UniqueViolation.
    last = word.rpartition(".")[2]
    return f"0 {last}" if last != word and re.fullmatch(r"[A-Z][a-z][A-Za-z]+", last) else "0"


_BEFORE_NAMES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"""(?<![\w+])[a-z0][a-z0+]{0,20}+://[^\s"'<>]*[^\s"'<>.,:;)]""", "0"),
        # Paths: absolute, with a drive, or relative with a file's ending or a second folder.
        (rf"(?<![\w.~/\\-])(?:[A-Za-z]:|~|\.\.?)?[/\\]{_PATH}++", "0"),
        (rf"(?<![\w.@/\\-])[\w.-]++[/\\][\w.-]+(?:[/\\]|\.\w){_PATH}*+", "0"),
        # Hexadecimal that happens to have no digit, alone or in a MAC or IPv6 address.
        (
            r"\b(?:[a-f]{7,}+|[A-F]{7,}+)\b|(?<=[0a-fA-F:]:)[a-fA-F]{1,4}\b|\b[a-fA-F]{2,4}(?=:[0a-fA-F:])",
            "0",
        ),
        (rf"\b(?:{_DAY},? (?=0|{_MONTH}\b)|{_MONTH}(?=[ ,/-]{{1,3}}0)|(?<=0[ /-]){_MONTH}\b)", "0"),
        (
            rf"\b(?i:(ENOTFOUND|EAI_AGAIN|lookup|resolve host:?|UnknownHostException:) )[\w.-]++",
            r"\1 0",
        ),
        (rf"(?:\blocalhost|{_START}[a-z][\w-]*+\.[\w.-]++)(?=:0)|\blocalhost\b", "0"),
        (r"\b(to|at|on|from|tcp|udp|server|host|E[A-Z]{6,12}) [a-z][\w-]*+:0", r"\1 0"),
    )
)
_NAME = re.compile(rf"{_START}[\w$](?:[\w$]|[.@+%~-]{{1,3}}(?=[\w$]))*+")
_AFTER_NAMES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Who or where: user=bob, "host": "db", user 'bob', for user bob.
        (
            rf"""(?i:({_SUBJECT})["']?)(?:=>?|(?<=["']): ?|:(?=\w))(?:"[^"]{{0,256}}"|'[^']{{0,256}}'|[^\s,;&)\]}}]*+)""",
            r"\1=0",
        ),
        (rf"""\b(?i:({_SUBJECT})):? (?:"[^"]{{0,256}}"|'[^']{{0,256}}')""", r"\1 0"),
        (rf"\b([Uu]ser(?:name)?|[Tt]enant|[Cc]ustomer):? (?!{_PLAIN}\b)[\w.-]++", r"\1 0"),
        (r"\b(for|by) [\w.-]++ from 0", r"\1 0 from 0"),
        (r"([=:] ?)(?i:true|false|null|none|nil)\b", r"\1 0"),
        (rf"0 ?{_UNIT}\b", "0"),
        # A list of values is one value, however long, and a sign or brackets are part of it.
        (r"[^\w\s=]{0,4}0(?:[^\w=]{0,8}0)*+[^\w\s=]*+", " 0 "),
        (r"(?<=[=:]) +| +(?==)", ""),
    )
)


def template(message: str) -> str:
    """The message with `<*>` for each variable part."""
    if _HAS_CODE.Match(encoded := message.encode(errors="replace")):
        message = _protect_codes(encoded)
    shape = _WITH_DIGIT.sub("0", message)
    if len(shape) > 2 * _EDGE:
        shape = f"{shape[:_EDGE].rpartition(' ')[0] or shape[:_EDGE]} 0 {shape[-_EDGE:].split(' ', 1)[-1]}"
    return _mask(shape)


def _protect_codes(text: bytes) -> str:
    pieces, done = [], 0
    for _, found in zip(range(_MAX_CODES), _BYTE_CODES.finditer(text), strict=False):
        start, end = found.span(found.lastindex)
        pieces += text[done:start].decode(), text[start:end].decode().translate(_PROTECT)
        done = end
    return "".join(pieces) + text[done:].decode()


_BYTE_CODES = re2.compile(_CODES.pattern.encode())


@lru_cache(maxsize=4096)
def _mask(shape: str) -> str:
    text = " ".join(shape.split())
    for pattern, replacement in _BEFORE_NAMES:
        text = pattern.sub(replacement, text)
    text = _NAME.sub(_name, text)
    for pattern, replacement in _AFTER_NAMES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()).replace("0", HOLE).translate(_RESTORE)
