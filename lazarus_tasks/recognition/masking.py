"""A message without the parts that change from one report of a fault to the next.

This is part of fingerprint recipe v1. Once released it never changes: open incidents would split.

Two steps keep a storm cheap. One pass, in linear time, turns every word with a digit into `0`,
which makes most repeats equal. The many rules after it run once for each such shape, and see a
bounded part of it.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import re2

from lazarus_tasks.recognition.traces import without_colour

HOLE = "<*>"
# Of a longer shape, only this much of the start and of the end counts.
_EDGE = 2048
_MAX_CODES = 16

_REASON = (
    r"bad |unauthori|payment req|forbidden|not (?:found|allowed|accept|impl)|method not|conflict\b"
    r"|request (?:time|entity)|gone|precondition|payload too|unsupported|unprocessable|too many req"
    r"|internal server|(?:server |client )?error\b|service (?:temp|unav)|gateway time|overloaded"
    r"|status code"
)
_GAP = r"""[ :="'(\[#]{1,4}"""
_END = r"(?:[^\w.:/-]|[.:]\D|[.:]?$)"
# Nothing follows that the number could be a count of.
_ALONE = r"(?:[^\w.:/ -]|[.:]\D|[.:]?$| (?:\W|(?-i:[A-Z][a-z])|(?:from|for|on|in|when|while) ))"
# Numbers that say what went wrong, and so which remedy fits. The one group of each is kept.
_CODE = "|".join(
    (
        rf"(?i)(?:\bhttp(?:/[\d.]+)?|status(?:[ _]?code)?(?: of)?|responded(?: with)?){_GAP}"
        rf"([45]\d\d){_END}",
        r"\b(?:response|returned|got|received|failed(?: with)?"
        rf"|(?:get|post|put|patch|delete) \S*/\S*(?: ->)?){_GAP}([45]\d\d){_ALONE}",
        rf"(?:^|[^\w.:-])([45]\d\d)[ :)(-]{{1,3}}(?:{_REASON})",
        r"(?:errno|(?:\b|_|error|exit|return|status|result)code|exit(?:ed)?(?: with)?(?: status)?"
        rf"|\brc|\bsignal|sqlstate){_GAP}(-?\d{{1,5}}|\d\d[a-z]\d\d){_END}",
        rf"error (\d{{1,5}}){_END}",
        rf"(?:error|exception|\berr){_GAP}(-?\d{{1,5}}){_ALONE}",
        r"\b(0x[8c]0[0-9a-f]{6})\b",
        r"(?-i:\b((?:ORA|PLS|TNS)-\d{5}|(?:TS|CS|MSB|IDX|AADSTS)\d{4,6}|E1100\d|E2BIG)\b)",
        r"(?-i:\b([A-Z][A-Za-z]*\d[A-Za-z\d]*(?:Error|Exception))\b)",
    )
).encode()
_CODES = re2.compile(_CODE)
# A set only says yes or no, at a fraction of the cost of a search.
_HAS_CODE = re2.Set.SearchSet()
_HAS_CODE.Add(_CODE)
_HAS_CODE.Compile()
# A kept number passes the masks written in full-width digits.
_DIGITS = "0123456789"
_WIDE_DIGITS = "".join(chr(0xFF10 + digit) for digit in range(10))
_PROTECT = str.maketrans(_DIGITS, _WIDE_DIGITS)
_RESTORE = str.maketrans(_WIDE_DIGITS, _DIGITS)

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
_COUNTED = "attempt|time|row|item|error|file|record|message|task|job|request|connection|token"
_SUBJECT = (
    r"(?:(?i:user(?:_?name)?|account|tenant|customer|owner|e?mail|host(?:_?name)?|server|pod|peer"
    r"|address|path|file|url|uri|session|thread|(?<![a-z])(?:id|ip|node|dir))|Id|ID)"
)
_PLAIN_WORD = (
    "(?:is|was|has|had|not|does|did|can|cannot|could|must|may|should|will|and|or|to|for|from|with"
    "|in|on|of|by|at|as|the|a|an|already|name|id|data|input|agent|error|[a-z]{3,20}(?:ed|ing|ion))"
)
_DIAGNOSIS = re.compile(
    r"(?i)err|exc|reason|cause|code|stat|msg|message|type|kind|result|outcome|fail|event|action"
    r"|^op|desc|detail|syscall|signal"
)
_CONSTANT = re.compile(r"[A-Z_]{4,}$|.*(?:Error|Exception)|[\uff10-\uff19]")
_IN_PATH = r"""[^\s"'`,;()<>\[\]{}|]"""
_WORD_START = r"(?<![\w.$@+%~-])"
_DOMAIN = re.compile(r"\..+\.|\.(?:com|net|org|dev|local|internal|[a-z]{2})$")


def _name(found: re.Match[str]) -> str:
    """A run of letters, digits and joining marks: an id or a host, or else a name in the code."""
    word = found[0]
    if "0" in word or "@" in word:
        # As in psycopg2.errors.UniqueViolation.
        kept = re.search(r"\.([A-Z][a-z][A-Za-z]+)$", word)
        return f"0 {kept[1]}" if kept else "0"
    is_host = "." in word and word.islower() and _DOMAIN.search(word)
    return "0" if is_host or (len(word) >= 14 and _is_random(word)) else word


def _is_random(word: str) -> bool:
    """Words in camel case change case far less often than random letters do."""
    return len(re.findall(r"[a-z](?=[A-Z])|[A-Z]{2}(?=[a-z])", word)) > 0.3 * len(word)


def _field(found: re.Match[str]) -> str:
    """In `key=value` the value varies, unless it is the diagnosis."""
    key, value = found[1], found[2].strip("\"'")
    return found[0] if _DIAGNOSIS.search(key) or _CONSTANT.match(value) else f"{key}=0"


class _Rule(NamedTuple):
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]
    # Every match holds one of these characters. Most rules are skipped for the lack of them.
    marks: str = ""


_RULES = [
    # Addresses, and paths: absolute, or relative with a file's ending or a second folder.
    _Rule(r"""(?<![\w+])[a-z0][a-z0+]{0,20}+://[^\s"'<>]*[^\s"'<>.,:;)]""", "0", "/"),
    _Rule(rf"(?<![\w.~/\\-])(?:[A-Za-z]:|~|\.\.?)?[/\\]{_IN_PATH}++", "0", "/\\"),
    _Rule(rf"(?<![\w.@/\\-])[\w.-]++[/\\][\w.-]+(?:[/\\]|\.\w){_IN_PATH}*+", "0", "/\\"),
    # Hexadecimal that happens to have no digit, alone or in a MAC or IPv6 address.
    _Rule(r"\b(?:[a-f]{7,}+|[A-F]{7,}+)\b|(?<!\w)(?:[0a-fA-F]{0,4}:){2,8}[0a-fA-F]{1,4}\b", "0"),
    _Rule(
        rf"\b(?:{_DAY},? (?=0|{_MONTH}\b)|{_MONTH}(?=[ ,/-]{{1,3}}0)|(?<=0[ /-]){_MONTH}\b)", "0"
    ),
    # Hosts whose names have neither a dot nor a digit.
    _Rule(
        r"\b(ENOTFOUND|EAI_AGAIN|: lookup|resolve host:?|UnknownHostException:) [\w.-]++", r"\1 0"
    ),
    _Rule(rf"{_WORD_START}[a-z][\w-]*+\.[\w.-]++(?=:0)|\blocalhost\b", "0"),
    _Rule(r"\b(to|at|on|from|tcp|udp|server|host|E[A-Z]{6,12}) [a-z][\w-]*+:0", r"\1 0", ":"),
    _Rule(rf"{_WORD_START}[\w$](?:[\w$]|[.@+%~-]{{1,3}}(?=[\w$]))*+", _name),
    _Rule(
        r"""(?<!\w)(\w++)=("[^"\s]*+"|'[^'\s]*+'|[\w.:@$-]++(?![=(])|(?=[ ,;]\s?\w+=|$))""",
        _field,
        "=",
    ),
    # Who or where: "host": "db", user 'bob', for user bob.
    _Rule(
        rf"""({_SUBJECT})["']?[:=]? ?(?<!\w)(?:"[^"]{{0,256}}"|'[^']{{0,256}}')(?!\w)""",
        r"\1 0",
        "\"'",
    ),
    _Rule(
        rf"\b([Uu]ser(?:name)?|[Tt]enant|[Cc]ustomer)(?::? |:)(?!{_PLAIN_WORD}\b)[\w.-]++", r"\1 0"
    ),
    _Rule(r"\b(for|by) [\w.-]++ from 0", r"\1 0 from 0"),
    _Rule(r"([=:] ?)(?i:true|false|null|none|nil)\b", r"\g<1>0", "=:"),
    _Rule(rf"0 ?{_UNIT}\b", "0"),
    _Rule(rf"0 ({_COUNTED})\b", r"0 \1s"),
    # A value may be missing, or be a list of any length; its sign and brackets are part of it.
    _Rule(r"""(?<![\w>])(?:\(\)|\[\]|\{\}|""|'')""", "0", "([{\"'"),
    _Rule(r"[^\w\s=]{0,4}0(?:[^\w=]{0,8}0)*+[^\w\s=]*+", " 0 "),
    _Rule(r"(?<==) +| +(?==)", "", "="),
]


def template(message: str) -> str:
    """The message with `<*>` for each variable part."""
    message = without_colour(message)
    if _HAS_CODE.Match(encoded := message.encode(errors="replace")):
        message = _protect_codes(encoded)
    shape = _WITH_DIGIT.sub("0", message)
    if len(shape) > 2 * _EDGE:
        shape = f"{shape[:_EDGE]} 0 {shape[-_EDGE:]}"
    return _mask(shape)


def _protect_codes(text: bytes) -> str:
    pieces: list[str] = []
    done = 0
    for found in islice(_CODES.finditer(text), _MAX_CODES):
        start, end = found.span(found.lastindex)
        pieces += text[done:start].decode(), text[start:end].decode().translate(_PROTECT)
        done = end
    return "".join(pieces) + text[done:].decode()


@lru_cache(maxsize=4096)
def _mask(shape: str) -> str:
    text = " ".join(shape.split())
    # No rule adds a mark, so one look serves them all.
    present = set(text)
    for pattern, rule in _compiled_rules():
        if not (rule.marks and present.isdisjoint(rule.marks)):
            text = pattern.sub(rule.replacement, text)
    return " ".join(text.split()).replace("0", HOLE).translate(_RESTORE)


@cache
def _compiled_rules() -> list[tuple[re.Pattern[str], _Rule]]:
    return [(re.compile(rule.pattern), rule) for rule in _RULES]
