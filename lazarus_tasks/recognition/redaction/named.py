"""Secrets that are known by their name: `password=…`, `"apiKey": "…"`, `--token …`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

_STEMS = "pass|pwd|secret|token|key|auth|cookie|credential|sessid|sessionid|sid|cvv|cvc"
TRIGGER = (
    rf"""(?i)(?:{_STEMS})[\w.-]*(?:[\\"'\]]*[ \t]*[=:>]|["'][,;]|%3D|%22)|--[\w-]*(?:{_STEMS})"""
)


class Kind(Enum):
    PASSWORD = auto()  # may be any word
    TOKEN = auto()  # made by a machine, so a plain word after it is prose
    AUTHORIZATION = auto()
    COOKIE = auto()


_KEYS = (
    "api|access|secret|private|signing|encryption|master|account|license|subscription|app|auth"
    "|client|shared|session|service|hmac|ssh|admin|openai|anthropic|stripe|integration"
)
_NAMES = (
    (Kind.PASSWORD, r"(?:password|passwd|pass_?phrase|passcode|_pwd|[a-z]_pass|secret|_cv[vc])s?"),
    (Kind.AUTHORIZATION, r"authorization"),
    (Kind.COOKIE, r"cookies?"),
    (
        Kind.TOKEN,
        rf"token|_(?:access|refresh|auth|api)_tokens|(?:_(?:{_KEYS})|api)"
        r"_?keys?|credentials?|_auth|_pass|phpsessid|jsessionid|_sessionid|connect_sid",
    ),
)
# What follows the telling word may say that the value is only about the secret.
_ABOUT = frozenset(
    """age algorithm arn at attempts bucket budget cache changed command count dir enabled endpoint
    env err error errors exception expiration expired expires expiry failed failure field file
    format id ids index kind len length limit limits manager max method min mode name names path
    policy prefix provider reason ref required reset result scheme scope service size source state
    status store time timeout ttl type uri url usage used var version""".split()  # noqa: SIM905
)
_HARMLESS = (
    r"_(?:(?:eos|bos|pad|unk|sep|cls|mask|stop|max|per|first|next|page|continuation|cancellation"
    r"|unexpected|expected|key)_token|(?:has|is|use|using|with|no|require)_[a-z_]+)"
)
_PROSE = frozenset(
    """a access an authentication bad cannot command connection context could eof empty error
    expected expired failed field incorrect input invalid is missing must no none not null open
    permission read required should str string the this timeout too true false unable undefined
    unexpected unknown value wrong yes""".split()  # noqa: SIM905
)
_NOTHING = frozenset({"none", "null", "nil", "undefined", "true", "false", "[filtered]"})

# Every attempt starts at the beginning of a word and cannot backtrack into it.
_ASSIGNMENT = (
    r"(?<![\w.-])(?P<name>(?i:(?:api|access|secret|private|license) (?=key))?[\w.-]++)(?:"
    # PHP's print_r, var_dump and serialize.
    r"""(?P<php>"?(?::[\w":\\]{1,128})?\] ?=>\s{0,64}+(?:string\(\d{1,8}\) )?|";s:\d{1,8}:)"""
    r"""|(?P<sign>(?:\\{0,3}["']\]?)?(?:: ?(?:str|string)(?= ?=))?"""
    r"""[ \t]{0,32}(?:=>|:=|={1,3}|:(?!:))"""
    r"|%3D|%22%3A(?:%22)?)(?P<gap>[ \t]*+)"
    r"|(?P<tag>>)"
    r"""|(?P<pair>["'],? ?["']?value["']?[=:] ?|["'], ?)(?=b?["'])"""
    r"|(?P<flag> )(?!-))"
)
_QUOTED = (
    r"(?:\[\]string\{|\[)?(?:[bruf]{1,2}|SecretStr\()?(?:"
    r'"""((?:[^"]|"(?!""))*+)'
    r'|\\{1,3}"((?:[^\\\n]|\\(?!\\{0,2}"))*+)'
    r'|"((?:[^"\\\n]|\\.)*+)'
    r"|'((?:[^'\\\n]|\\.)*+)"
    r"|`([^`\n]*+))"
)
# Punctuation ends a bare value only where another field or a space follows.
_BARE = r"""(?:[^\s"'&;,\\]|[&;,](?![\w.-]{1,64}[=:]|[\s"']|$)|["'](?=\w)|\\(?![nr"]))++"""
_COOKIES = r"""\[?((?:[^\s=;"']{1,256}+=(?:"[^\s";]*+"|[^\s;"']*+)(?:; ?)?)++)"""
_SCHEME = r"(?i:\[?(?:bearer|basic|token|bot|negotiate|ntlm|api-?key) +)"
_PARAMETERS = r"""(?:Digest|OAuth|AWS4-[\w-]++) ((?:\w++=(?:"[^"\n]*+"|[^\s,"']*+)(?:, ?)?)++)"""
# print_r writes a value bare, to the end of its line or to the next key.
_PRINTED = r"(?!Array\b|\[)(?:[^\s\\]|\\(?!n)| (?![ \[)]))++"
_PLACEHOLDER = (
    r"\$[A-Z_]+|\$\{\{? ?[\w.]+ ?\}?\}|\{\{ ?[\w.]+ ?\}\}|\{[A-Za-z_.]+\}|%s|\*+|<[a-z _-]+>"
)
# Source lines in traces and in scripts say where a secret comes from, not what it is.
_CODE = (
    r"\$\(|\$?\{\{|[{\[(](?:\s|[\"'}\])])|(?:await|new) "
    r"|(?<= )(?:[A-Za-z_][A-Za-z_.]{0,64}[(\[]|\([A-Za-z_]|\w{1,64} = )|\([a-z_.]{1,64}, "
    r"|(?:self|this|args|os|process|config|cfg|settings|options|opts|env|req|request)\.[A-Za-z_]"
    r"""|[A-Za-z_][A-Za-z_.]{0,64}(?:\((?:[)"']|[a-z_.]{1,64}[,)=])|\[["'])"""
)


def kind_of(name: str) -> Kind | None:
    return _kind_of(name[-80:])


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> Kind | None:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    # Up to two more words may follow, as in DB_PASSWORD_PROD.
    for end in range(len(words), max(len(words) - 3, 0), -1):
        spelt = "_" + "_".join(words[:end])
        if words[end - 1] in _ABOUT or re.search(f"{_HARMLESS}$", spelt):
            return None
        for kind, pattern in _NAMES:
            if re.search(f"(?:{pattern})$", spelt):
                vague = end < len(words) and words[end - 1] in ("auth", "pass")
                if not vague:
                    return kind
    return None


def is_harmless(name: str, value: str) -> bool:
    """Is this whole value a stand-in for a secret, or the shell's working directory?"""
    return (
        re.fullmatch(r"\s*+\W?", value) is not None
        or value.lower().rstrip(":") in _NOTHING
        or re.fullmatch(_PLACEHOLDER, value) is not None
        or (name.lower() == "pwd" and value.startswith("/"))
    )


def find(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for found in re.finditer(_ASSIGNMENT, text):
        if found.end() <= done or (found["flag"] and not found["name"].startswith("--")):
            continue
        if (kind := kind_of(found["name"])) and (span := _value(text, found, kind)):
            done = span[1]
            if not is_harmless(found["name"], text[span[0] : span[1]]):
                yield span


def _value(text: str, found: re.Match[str], kind: Kind) -> tuple[int, int] | None:
    start = found.end()
    before = text[max(found.start() - 16, 0) : found.start()]
    if found["tag"]:
        element = before.endswith("<") and re.compile(r"[^<]*+(?=</)").match(text, start)
        return element.span() if element else None
    if found["pair"] and not _is_pair(found, before):
        return None
    if before.lower().endswith(("unexpected ", "expected ")) or (
        # The end of a path, as in "open /run/secrets/token: permission denied".
        before.endswith("/") and found["sign"] == ":" and found["gap"]
    ):
        return None
    if quoted := re.compile(_QUOTED).match(text, start):
        start, end = quoted.span(quoted.lastindex or 0)
        # In `input("Password: ")` this quote closes a string instead of opening one.
        if before.count(text[start - 1]) % 2 and re.compile(r"[\s),+]").match(text, start):
            return None
        scheme = re.compile(_SCHEME).match(text, start, end)
        return scheme.end() if scheme else start, end
    if found["php"] and (line := re.compile(_PRINTED).match(text, start)):
        return line.span()
    if re.compile(_CODE).match(text, start):
        return None
    if kind is Kind.COOKIE and (cookies := re.compile(_COOKIES).match(text, start)):
        return cookies.start(1), cookies.start(1) + len(cookies[1].rstrip("; "))
    if parameters := re.compile(_PARAMETERS).match(text, start):
        return parameters.span(1)
    scheme = re.compile(_SCHEME).match(text, start)
    start = scheme.end() if scheme else start
    bare = re.compile(_BARE).match(text, start)
    if not bare:
        return None
    value = _without_closers(bare[0])
    if not scheme and _is_prose(value, found, kind, text[start + len(value) : bare.end() + 1]):
        # An unknown scheme: the secret is the next word.
        after = re.compile(r" ([\w.~+/=:-]{16,}+)").match(text, bare.end())
        return after.span(1) if after and kind is Kind.AUTHORIZATION else None
    # In a connection string or a settings file, a password may hold spaces.
    if kind is Kind.PASSWORD and before.endswith(";"):
        whole = re.compile(r"\{[^}\n]{0,256}\}|[^;=\n]{1,256}(?=;)").match(text, start)
    elif kind is Kind.PASSWORD and found["gap"] and before.rstrip(" ").endswith("\n"):
        whole = re.compile(r"(?m)[\w -]{1,256}(?=\r?$)").match(text, start)
    else:
        whole = None
    return start, max(start + len(value), whole.end() if whole else 0)


def _is_pair(found: re.Match[str], before: str) -> bool:
    """A flag in an argument list, a header in a tuple, or a name beside its `value`."""
    return (
        found["name"].startswith("--")
        or "value" in found["pair"]
        or re.search(r"""(?:(?<!\w)\(b?|getenv\(|environ\.get\()["']$""", before) is not None
    )


def _without_closers(value: str) -> str:
    """Leave the brackets that were opened before the value."""
    end = len(value)
    surplus = {
        close: value.count(close) - value.count(start) for start, close in ("()", "[]", "{}")
    }
    while end and surplus.get(value[end - 1], 0) > 0:
        end -= 1
        surplus[value[end]] -= 1
    return value[:end]


def _is_prose(value: str, found: re.Match[str], kind: Kind, following: str) -> bool:
    """As in "cannot refresh token: connection refused", or `connect(password=password)`."""
    if value.lower() == found["name"].lower().rpartition(".")[2] and (
        found["gap"] or following[:1] in (",", ")")
    ):
        return found["sign"] != ":" or following.startswith(",")
    word = value.rstrip(".:)")
    if kind is not Kind.PASSWORD and word.isdigit():
        return len(word) < 6
    if not (found["flag"] or (found["sign"] == ":" and found["gap"])):
        return False
    if word.lower() in _PROSE or re.fullmatch(r"E[A-Z]{4,12}|[\w.]+(?:Error|Exception)", word):
        return True
    return kind is not Kind.PASSWORD and re.fullmatch(r"[A-Z]?[a-z]{1,13}|\W", word) is not None
