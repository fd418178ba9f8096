"""Whether a data file parses, and fits its schema. One reader that accepts it is enough."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lazarus_tasks.repair.validity import readers
from lazarus_tasks.repair.validity.readers import FORMATS
from lazarus_tasks.repair.validity.schemas import misfit

__all__ = ["FORMATS", "Verdict", "judge", "problem_with"]

Schema = dict[str, Any] | Path | None


@dataclass(frozen=True)
class Verdict:
    """In words to follow the file's name. They quote no values, which may be secrets."""

    problem: str | None = None
    # What some readers hold against a file that others accept.
    objection: str | None = None


def judge(data: bytes, format: str, schema: Schema) -> Verdict:
    """A schema that cannot be used says nothing about the data, so that raises LazarusError."""
    readings = readers.read(data, format)
    parsed = [reading.documents for reading in readings if reading.refusal is None]
    if not parsed:
        return Verdict(problem=readings[0].refusal)
    problems = [
        reading.refusal or (None if schema is None else misfit(reading.documents, schema))
        for reading in readings
    ]
    if not any(problems):
        return Verdict()
    # Readers that know the expected types take `yes` as true and `NO` as text in one file.
    if schema is not None and all(problems) and (problem := misfit(parsed[0], schema, parsed[-1])):
        return Verdict(problem=problem)
    objector, objection = next(pair for pair in zip(readings, problems, strict=True) if pair[1])
    return Verdict(objection=f"{objection}, to {objector.reader}")


def problem_with(data: bytes, format: str, schema: Schema) -> str | None:
    """Why no reader takes this for good `json`, `jsonc`, `yaml` or `toml`."""
    return judge(data, format, schema).problem
