"""Is it healed? Each look says so, or when to look again, so that waiting holds no worker."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.healers import Fault, Job, Reading
from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import Outcome
from lazarus_tasks.model.remedy import Attempt
from lazarus_tasks.outage import evidence, heartbeats, rungs, waves
from lazarus_tasks.stages.heal.work import Executor, Work
from lazarus_tasks.stages.probe import note_probe

# A target that is back this soon is not worth a message.
_IN_THE_WORKER = 0.5
_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(milliseconds=200), timedelta(seconds=2)
# Each of Lazarus's parts says this often that it is listening.
_ROLL_CALL = timedelta(milliseconds=500)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    said: str
    # Trying the same again cannot help.
    final: bool = False


def look(work: Work, executor: Executor, job: Job, attempt: Attempt) -> Verdict | datetime:
    healer, began = work.healer, attempt.proving_since
    assert began
    reading = _verify(executor, job, began)
    if not attempt.up_since:
        work.share_probe(reading)
    reading = _with_heartbeat(work, attempt, reading)
    now = utcnow()
    is_down = reading.fault is Fault.PRESENT
    if is_down and attempt.up_since:
        return Verdict(Outcome.FAILED, f"it came up but did not stay up: {reading.evidence}")
    if is_down or (reading.wait and not attempt.up_since):
        patience = _patience(work, began) if is_down else healer.longest_boot()
        if now - began < patience and not reading.final:
            return min(now + _pause(now - began), began + patience)
        if is_down:
            waited = "" if reading.final else f"after {spell(patience)}, "
            return Verdict(Outcome.FAILED, waited + reading.evidence)
    attempt.up_since = up = attempt.up_since or now
    said = reading.evidence
    if reading.fault is Fault.GONE and (stays := healer.proof.stays_up):
        if now < up + stays:
            return min(now + _pause(stays / 2), up + stays)
        said += f" for {spell(stays)}"
    if not rungs.is_last(work.incident, work.action):
        return Verdict(
            Outcome.VERIFIED if reading.fault is Fault.GONE else Outcome.UNVERIFIED, said
        )
    if healer.proof.errors_stop or _needs_silence(work, job):
        return _by_silence(work, attempt, reading)
    if reading.fault is not Fault.GONE:
        return Verdict(Outcome.UNVERIFIED, said)
    if other := _recovered_untouched(work):
        return Verdict(Outcome.UNVERIFIED, f"{said}, but so does {other}, which had no remedy")
    return Verdict(Outcome.VERIFIED, said)


def _verify(executor: Executor, job: Job, began: datetime) -> Reading:
    pause = 0.02
    while (reading := executor.verify(job)).fault is Fault.PRESENT and not reading.final:
        if (utcnow() - began).total_seconds() + pause > _IN_THE_WORKER:
            break
        time.sleep(pause)
        pause *= 1.15
    return reading


def _pause(waited: timedelta) -> timedelta:
    return min(max(waited / 8, _SHORTEST_PAUSE), _LONGEST_PAUSE)


def _was_silent(work: Work) -> bool:
    every = work.healer.heartbeat and work.healer.heartbeat.every
    last = work.action.step + 1 == work.action.steps
    return bool(every) and last and work.symptom.hint == heartbeats.HINT


def _patience(work: Work, began: datetime) -> timedelta:
    heartbeat = work.healer.heartbeat
    due = heartbeats.deadline(heartbeat, began) if heartbeat and _was_silent(work) else None
    return work.healer.ready_within + ((due or began) - began)


def _with_heartbeat(work: Work, attempt: Attempt, reading: Reading) -> Reading:
    """Only a heartbeat shows that a target which had fallen silent is back."""
    if reading.fault is Fault.PRESENT or not _was_silent(work):
        return reading
    last = work.services.store.presence.heartbeats().get(work.target)
    if last and last > (attempt.proving_since or last):
        return Reading.gone("its heartbeat has resumed")
    return Reading.present("no heartbeat has come")


def _needs_silence(work: Work, job: Job) -> bool:
    own_check = job.step.check is not None and not work.action.cleanup
    return work.action.blind and not own_check and work.symptom.hint != heartbeats.HINT


def _by_silence(work: Work, attempt: Attempt, reading: Reading) -> Verdict | datetime:
    """The errors must stop, and stay away while Lazarus could have heard them."""
    healer, now, symptom = work.healer, utcnow(), work.symptom
    attempt.settling_since = since = attempt.settling_since or now
    if attempt.silence is None:
        first = rungs.steps_of(work.incident, work.action)[0]
        applied = (
            attempt.started_at
            if first is work.action or first.id == work.action.id
            else first.approved_at
        )
        needed = healer.proof.errors_stop or evidence.silence_needed(symptom, applied or now)
        if not needed:
            why = "its errors were too few to tell whether they have stopped"
            return Verdict(Outcome.UNVERIFIED, f"{reading.evidence}, but {why}")
        attempt.silence = needed.total_seconds()
    quiet = timedelta(seconds=attempt.silence)
    last = max(
        [
            since,
            *(s.last_seen for s in (symptom, *work.incident.symptoms) if s.type is symptom.type),
        ]
    )
    if last - since > (healer.ready_within if healer.proof.errors_stop else evidence.IN_FLIGHT):
        attempt.errors_went_on = True
        return Verdict(Outcome.FAILED, f"errors went on for {spell(last - since)}", final=True)
    if now < last + quiet:
        return min(last + quiet, now + _LONGEST_PAUSE)
    presence, span = work.services.store.presence, (last, last + quiet)
    from_host = not work.host or presence.host_heard_throughout(work.host, *span)
    if from_host and presence.heard_throughout(*span):
        # Read again: only now is every report of that time known to have been counted.
        stored = work.services.store.incidents.get(work.incident.id)
        if stored and any(s.type is symptom.type and s.last_seen > last for s in stored.symptoms):
            return now
        return Verdict(Outcome.VERIFIED, f"no error for {spell(quiet)}")
    if now < last + quiet + evidence.IN_FLIGHT:
        return now + _ROLL_CALL
    return Verdict(
        Outcome.UNVERIFIED, "no error was seen, but Lazarus could not hear all the while"
    )


def _recovered_untouched(work: Work) -> str | None:
    """In a wide outage, the cause may have passed while the remedy ran."""
    services, incident = work.services, work.incident.copied()
    inputs = services.inputs()
    other = waves.untouched(incident, inputs) if waves.is_first_try(incident, inputs) else None
    reading = note_probe(services, other, work.host) if other else None
    return other if reading and reading.fault is Fault.GONE else None
