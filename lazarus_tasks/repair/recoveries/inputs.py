"""Put missing, corrupt or invalid data right."""

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.files import Access, replace_keeping
from lazarus_tasks.repair.patch.trial import Unproven
from lazarus_tasks.repair.recoveries import data, proving
from lazarus_tasks.repair.recoveries.sanitise import sanitise
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.validity import problem_with


def mend_files(session: Session) -> None:
    """Declared files are broken by the operator's own word, so they stay mended come what may."""
    mends = []
    for mend in data.declared_mends(session.script, session.bounds):
        if mend.strategy:
            mends.append(mend)
        else:
            session.report.note(f"{describe(session, mend)}, and nothing can stand in for it")
    if mends:
        session.consent.require_changes()
        said = [_put(session, mend) for mend in mends]
        strategies = list(dict.fromkeys(mend.strategy for mend in mends))
        session.steps += strategies
        session.report.category = mends[0].category.value
        session.mark("recovering")
        strategy, detail = "+".join(strategies), "; ".join(said)
        try:
            proving.after_mending(session, strategy, detail)
        except Unproven as doubt:
            session.report.tried(strategy, "unverified", detail)
            session.report.end("unverified", f"its files were mended, but {doubt}", strategy)
    _restore_undeclared(session)


def describe(session: Session, mend: data.Mend) -> str:
    return f"{session.project.name_of(mend.path)} {mend.problem}"


def _restore_undeclared(session: Session) -> None:
    seen = set()
    while not session.report.message:
        mend = data.json_from_backup(session.script, session.failure, session.bounds)
        if mend is None or mend.path in seen:
            return
        session.consent.require_changes()
        seen.add(mend.path)
        before, was = session.failure.run.done.stderr, content_of(mend.path) or b""
        try:
            proving.after_mending(session, mend.strategy, _put(session, mend))
        except Unproven as doubt:
            replace_keeping(mend.path, was, session.keep_in)
            session.cause = f"{describe(session, mend)}, and its backup may help, but {doubt}"
            raise LazarusError(session.cause) from None
        if session.report.message or session.failure.run.done.stderr != before:
            session.steps.append(mend.strategy)
        elif content_of(mend.path) == mend.content:
            replace_keeping(mend.path, was, session.keep_in)
            session.report.note(f"that did not help, so {mend.path.name} is back as it was")


def _put(session: Session, mend: data.Mend) -> str:
    report, name = session.report, session.project.name_of(mend.path)
    # A copy may be private or executable, and what is made from it should be too.
    access = Access.of(mend.source) if mend.source else None
    kept = replace_keeping(mend.path, mend.content, session.keep_in, if_new=access)
    said = f"{describe(session, mend)}: {mend.remedy}"
    if kept:
        report.kept.append(str(kept))
        report.note(f"the old {name} is kept as {kept}")
    if mend.strategy == "initialise_empty":
        report.data_lost.append(f"{name} {mend.problem}, and has no good backup; see {kept}")
        report.note(f"CRITICAL: data was lost: {report.data_lost[-1]}")
    return said


def sanitise_stdin(session: Session) -> None:
    schema = session.script.entry.input_schema
    if schema is None or not session.consent.given or not session.stdin:
        return
    if not (problem := problem_with(session.stdin, "json", schema)):
        return
    session.report.category = ErrorType.INVALID_INPUT.value
    if not (cleaned := sanitise(session.stdin, "json", schema)):
        session.cause = f"its input {problem}"
        return
    session.stdin = cleaned[0]
    session.steps.append("sanitise_input")
    session.rerun("sanitise_input", f"sanitised its input ({data.listing(cleaned[1])})")
