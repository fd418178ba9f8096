"""`lazarus why`: one incident's story, or why there is none."""

from datetime import datetime
from typing import Annotated, Any

import typer

from lazarus_tasks.cli.app import DataDir, Json, Url, app, connect
from lazarus_tasks.cli.output import STYLES, outcome_of, print_json, say, status_of, when
from lazarus_tasks.model.text import short

Subject = Annotated[
    str,
    typer.Argument(
        metavar="INCIDENT", help="The id of an incident or action, or a component or target."
    ),
]


@app.command()
def why(subject: Subject, url: Url = None, data_dir: DataDir = None, json: Json = False) -> None:
    """Tell what Lazarus saw, decided and did, or why it did nothing."""
    story = connect(url, data_dir).call("GET", "/api/why", about=subject)
    if json:
        print_json(story)
    elif "timeline" in story:
        _print_incident(story)
    else:
        _print_name(story)


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        say(f"\n{heading}", "bold")
    for line in lines:
        # Indented, so that a line break in a report cannot pass for a line of the story.
        say("  " + line.rstrip().replace("\n", "\n      | "))


def _print_incident(story: Any) -> None:
    where, how = short(story["target"] or story["component"]), story["resolution"]
    how = "rolled back" if story["reason"] == "rolled_back" else how
    outage, remedies = story["story"], story["remedies"]
    standing = outage["standing"]["label"].lower()
    how = how or (standing if standing != story["status"].lower() else None)
    state = f"{story['status']}{f' ({how})' if how else ''}"
    say(f"Incident {story['id']} on {where} is {state}", f"bold {STYLES.get(story['status'], '')}")
    say(f"  {short(story['message'], 500)}")
    say(
        f"  {story['type']}, {story['severity']}, from {short(story['component'])}. Reports: "
        f"{story['count']:,}, first {when(story['firstSeen'])}, last {when(story['lastSeen'])}."
    )
    own = story["id"] == story["outageId"]
    _section("Culprit" if own else "Culprit of its outage, by its first error", _culprit(outage))
    _section("Recognition", _recognition(story))
    if remedies["actions"]:
        rungs = " > ".join([*outage["ladder"], "ESCALATE"])
        lines = [line for action in remedies["actions"] for line in _action(action, remedies)]
        _section("Decisions", [f"Ladder: {rungs}", *lines])
    _section("Timeline (local time)", [_entry(entry) for entry in story["timeline"]])
    _section("Notices", [_notice(notice) for notice in story["notices"]])
    _section("In the same outage", [_other(other, story) for other in story["outage"]])
    for attempt in remedies["attempts"]:
        for name, text in attempt["kept"].items():
            _section(f"Kept before the remedy: {short(name)}", [text])
    related = story["related"]
    _section("Related", [f"{r['id']} {r['component']}: {short(r['message'])}" for r in related])
    _section("In the way now", story["obstacles"])
    if offer := story["signature"]:
        where = short(", ".join(offer["components"]), 300)
        matched = f"It would have matched {offer['reports']:,} reports, from {where}."
        _section("To have this restart planned next time, add this to lazarus.yaml", [matched])
        say(offer["yaml"])
    _section("Next", _next(outage))


def _culprit(outage: Any) -> list[str]:
    lines = [short(f"{outage['culprit'] or 'Cannot tell'}. {' '.join(outage['grounds'])}", 1000)]
    if release := outage["release"]:
        how = "is blamed" if release["blamed"] else "was live when it began"
        text = f"The release {release['name']} {how}."
        if release["before"]:
            text += f" It followed {release['before']} {when(release['since'])}."
        if release["now"]:
            text += f" {release['now']} is live now."
        lines.append(short(text, 500))
    return lines


def _other(other: Any, story: Any) -> str:
    leads = " (leads it)" if other["id"] == story["outageId"] else ""
    where = short(other["target"] or other["component"])
    return f"{other['id']} {where}{leads}: {short(other['message'])}"


def _recognition(story: Any) -> list[str]:
    lines = ["Its sender named the type."] if story["declared"] else []
    if match := story["match"]:
        evidence = short(match["evidence"])
        lines.append(
            f"Signature {match['signature']}, confidence {match['confidence']}: {evidence}"
        )
    else:
        lines.append("No signature matches it.")
    lines.append(f"Anomaly score {story['score']:.2f}")
    return lines + [
        f"  +{factor['contribution']:.2f} {factor['source']}: {factor['details']}"
        for factor in story["factors"]
    ]


def _action(action: Any, remedies: Any) -> list[str]:
    declined = action["status"] == "FAILED" and action.get("declined")
    status = "was declined" if declined else f"is {action['status']}"
    lines = [f"{action['type']} ({action['safety']}) {status}: {action['id']}"]
    if len(reasons := action["reasons"]) > 1:
        lines += ["  because the strictest of these wins:", *(f"    {each}" for each in reasons)]
    else:
        lines += [f"  because {reason}" for reason in reasons]
    lines += [f"  plan: {step}" for step in action["plan"]]
    lines += [f"  with {name}={value}" for name, value in action["parameters"].items()]
    lines += [f"    {line}" for line in (action["diff"] or "").splitlines()]
    lines += [f"  approved by {action['approvedBy']}"] if action["approvedBy"] else []
    lines += [f"  held back: {action['waitingFor']}"] if action["waitingFor"] else []
    for attempt in remedies["attempts"]:
        if attempt["actionId"] == action["id"]:
            marks = [outcome_of(attempt) or "running"]
            marks += ["relapsed"] * attempt["relapsed"] + ["rolled back"] * attempt["rolledBack"]
            lines.append(f"  attempt {attempt['attemptNumber']}: {', '.join(marks)}")
            lines += [f"    {evidence}" for evidence in attempt["evidence"]]
            lines += [f"    output:\n{attempt['output']}"] if attempt["output"].strip() else []
    return lines


def _entry(entry: Any) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone()
    by = f" [{entry['actor']}]" if entry["actor"] else ""
    return f"{at:%b %d %H:%M:%S}  {entry['text']}{by}"


def _notice(notice: Any) -> str:
    if notice["deliveredAt"]:
        fate = f"delivered {when(notice['deliveredAt'])}"
    elif notice["pending"]:
        fate = f"not delivered yet. {notice['error'] or ''}"
    else:
        fate = "not sent, as it had been decided"
    return f"{notice['kind']} to {notice['channel']}: {fate}"


def _next(outage: Any) -> list[str]:
    for action in outage["live"]:
        if action["approval"]:
            return [f"lazarus {act} {action['id']}" for act in ("approve", "reject")]
    commands = {"acknowledge": "ack", "retry": "retry", "resolve": "resolve"}
    acts = outage["acts"] if outage["status"] == "ESCALATED" else []
    return [f"lazarus {commands[act]} {outage['id']}" for act in acts if act in commands]


def _print_name(story: Any) -> None:
    targets = f" (target: {', '.join(story['targets'])})" if story["targets"] else ""
    say(f"{story['name']}{targets}", "bold")
    for reason in story["reasons"] or [
        "No pause, hold, halt, breaker or budget applies to it now."
    ]:
        say(f"  {short(reason, 1000)}")
    _section(
        "Its latest incidents; `lazarus why INCIDENT` tells more",
        [
            line
            for item in story["incidents"]
            for line in (
                f"{item['id']}  {status_of(item)}  {when(item['lastSeen'])}  "
                + short(item["message"], 80),
                f"  {short(item['latest'], 300)}",
            )
        ],
    )
