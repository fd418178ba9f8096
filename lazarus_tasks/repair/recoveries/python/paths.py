"""A wrong path: the one file in the project that it must have meant."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

import re2

from lazarus_tasks.repair.patch.guard import SECRET_FILES
from lazarus_tasks.repair.recoveries.python.source import Edit, Source, covers
from lazarus_tasks.repair.run.project import Project

_MISSING = re2.compile(r"""No such file or directory: ('[^']+'|"[^"]+")$""")
# Reading one of these in place of the real thing would pass, and be wrong.
_STAND_INS = (
    *("test", "tests", "testdata", "fixtures", "example*", "sample*", "template*", "default*"),
    *("backup*", "old", "archive*", *SECRET_FILES),
)
_WRITERS = {"write_text", "write_bytes", "to_csv", "to_json", "unlink", "remove", "rmtree", "touch"}


def correct(
    error: str, places: list[tuple[Source, int]], project: Project, cwd: Path
) -> Iterator[Edit]:
    if not places or not (found := _MISSING.search(error)) or _writes(*places[-1]):
        return
    wrong = str(ast.literal_eval(found[1]))
    meant = _meant(Path(os.path.normpath(cwd / wrong)), project)
    if meant is None:
        return
    sources = {source.path: source for source, _ in places}.values()
    fits = [
        (source, node, better)
        for source in sources
        for node in source.nodes(ast.Constant)
        if isinstance(node.value, str) and (better := _rewrite(node.value, wrong, meant, cwd))
    ]
    on_the_line = [f for f in fits if any(f[0] is s and covers(f[1], n) for s, n in places)]
    if len(fits := on_the_line or fits) != 1:
        return
    source, node, better = fits[0]
    written = source.text_of(node)
    body = written.lstrip("rRuU")
    # Part of an f-string has no quotes of its own.
    if body[:1] in "'\"" and not set(better) & set("'\"\\\n"):
        new = f"{written[: len(written) - len(body)]}{body[0]}{better}{body[0]}"
        yield source.replace({node: new}, f"corrected the path {node.value!r} to {better!r}")


def _writes(source: Source, line: int) -> bool:
    for call in source.nodes(ast.Call):
        if covers(call, line):
            words = [*call.args, *(keyword.value for keyword in call.keywords)]
            modes = [w.value for w in words if isinstance(w, ast.Constant)]
            writing = any(re2.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", ascii(m)[1:-1]) for m in modes)
            if writing or getattr(call.func, "attr", "") in _WRITERS:
                return True
    return False


def _meant(wrong: Path, project: Project) -> Path | None:
    files = project.files()
    name = wrong.name.rpartition("\\")[2].lower()
    namesakes = [path for path in files if path.name.lower() == name]
    slips = [p for p in files if p.parent == wrong.parent and _one_slip(p.name, wrong.name)]
    real = {path for path in namesakes + slips if not project.matches(path, _STAND_INS)}
    return real.pop() if len(real) == 1 else None


def _one_slip(right: str, wrong: str) -> bool:
    """A letter dropped, doubled or swapped. Another digit or letter may be another file."""
    short, long = sorted((right, wrong), key=len)
    if len(short) < 7 or re2.findall(r"\d+", right) != re2.findall(r"\d+", wrong):
        return False
    dropped = (long[:n] + long[n + 1 :] for n in range(len(long)))
    swapped = (long[:n] + long[n + 1] + long[n] + long[n + 2 :] for n in range(len(long) - 1))
    return short in (*dropped, *swapped)


def _rewrite(literal: str, wrong: str, meant: Path, cwd: Path) -> str | None:
    """What this part of the wrong path must become, if the mistake lies in it alone."""
    part = literal.removeprefix("./").strip("/")
    head, found, tail = f"/{wrong}/".rpartition(f"/{part}/")
    if not found or part in ("", ".", ".."):
        return None
    if literal.startswith("/") and wrong.startswith(literal):
        return None
    base = os.path.normpath(cwd / head[1:])
    right = os.path.relpath(meant, base) + "/"
    if not f"/{right}".endswith(f"/{tail}") or not (better := right.removesuffix(tail).strip("/")):
        return None
    # The name may be right and its folder wrong; then climbing out of that folder is no fix.
    if head and better.startswith("..") and not Path(base).is_dir():
        return None
    return literal.replace(part, better, 1) if better != part else None
