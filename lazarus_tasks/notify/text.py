"""Keep users' text inert, and within a service's limits."""

import re
from collections.abc import Callable
from urllib.parse import quote

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.text import uncoloured

# A zero-width space: unseen by a reader, but it breaks the syntax that it stands in.
GAP = "\u200b"
_CUT = "…"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
# The @ inside an address mentions nobody, and is left so that the address can be copied.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here|channel|all\b)|<(?=[!#@])", re.I)
_MARKDOWN = re.compile(r"[\\`*_~|\[\]()<>#&$]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", "\n".join(uncoloured(text).splitlines())).strip("\n")


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def defused(text: str) -> str:
    return _MENTION.sub(rf"\g<0>{GAP}", printable(text))


def inert(text: str) -> str:
    """Some services read links and tags even in what is sent to them as plain text."""
    return re.sub(r"<(?=[\w/])|\](?=\()", rf"\g<0>{GAP}", defused(text))


def markdown_line(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", defused(one_line(text)))


def code_block(text: str) -> str:
    """Nothing inside is Markdown, and nothing inside can end it."""
    inside = re.sub("`(?=`)", f"`{GAP}", defused(text))
    return f"```\n{inside}\n```" if inside else ""


def size(text: str) -> int:
    """In UTF-16 units, which is how the strictest services count characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def fit(text: str, limit: int, render: Callable[[str], str] = printable) -> str:
    """As much of the text as fits once rendered. Cutting first never splits an escape."""
    if len(text) <= limit and size(whole := render(text)) <= limit:
        return whole
    best, low, high = "", 0, min(len(text) - 1, limit)
    while low <= high:
        middle = (low + high) // 2
        if size(rendered := render(text[:middle] + _CUT)) <= limit:
            best, low = rendered, middle + 1
        else:
            high = middle - 1
    return best


def link_of(notice: Notice) -> str:
    return quote(notice.link or "", safe="%/:?#[]@!$&'*+,;=", errors="replace")


def compose(
    title: str, body: str, link: str, limit: int, render: Callable[[str], str] = printable
) -> str:
    """A rendered title and link around as much body as fits. The link is never cut."""
    if size(link) > limit:
        link = ""
    around = sum(size(part) + 1 for part in (title, link) if part)
    if around - 1 > limit:
        return link
    return "\n".join(filter(None, (title, fit(body, limit - around, render), link)))
