"""Limits on what a target uses, and on the disks, certificates, files and queues behind it."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PlainValidator, model_validator

from lazarus_tasks.settings.base import (
    Argv,
    HostPort,
    Interval,
    LocalPath,
    Names,
    Seconds,
    Section,
    listed,
    mistake,
)

_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{1,3})?) ?(%|[KMGT]i?B?|B|)", re.IGNORECASE)


@dataclass(frozen=True)
class Amount:
    """A number, or a percentage of some whole."""

    number: float
    is_percent: bool
    written: str

    def of(self, whole: float) -> float:
        return self.number * whole / 100 if self.is_percent else self.number

    def __str__(self) -> str:
        return self.written


def _amount(units: tuple[str, ...], example: str, most_percent: float = 100) -> PlainValidator:
    def read(value: object) -> Amount:
        found = _AMOUNT.fullmatch(written := str(value).strip())
        if not found or (unit := found[2][:1].upper()) not in units or not float(found[1]):
            raise ValueError(f"{written!r} cannot be used; write it like {example}")
        if unit == "%" and float(found[1]) > most_percent:
            raise ValueError(f"{written} can never be reached; write it like {example}")
        scale = 1 if unit == "%" else 1024 ** "BKMGT".index(unit)
        return Amount(float(found[1]) * scale, unit == "%", written)

    return PlainValidator(read)


Size = Annotated[Amount, _amount(tuple("BKMGT"), "500MB or 2GB")]
SizeOrPercent = Annotated[Amount, _amount(tuple("BKMGT%"), "500MB, 2GB or 20%")]
Percent = Annotated[Amount, _amount(("%",), "90%")]


class Disk(Section):
    path: LocalPath = Field(default=".", validate_default=True)
    used: Percent | None = None
    free: SizeOrPercent | None = None
    inodes: Percent = Field(default="95%", validate_default=True)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            value = {"used" if _AMOUNT.fullmatch(str(value)) else "path": value}
        return value if "free" in value else {"used": "90%", **value}


class Certificate(Section):
    file: LocalPath | None = None
    address: HostPort | None = None
    left: Seconds = timedelta(days=14)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        return {"address" if re.search(r":\d+$", str(value)) else "file": value}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.file is None) == (self.address is None):
            raise mistake("needs exactly one of file and address")
        return self


class FileAge(Section):
    path: LocalPath
    max: Interval


class Queue(Section):
    redis: Annotated[str, Field(pattern=r"^(rediss?|unix)://")] | None = None
    key: Names = Field(default_factory=list)
    command: Argv | None = None
    max: NonNegativeInt

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.redis) == bool(self.command) or bool(self.redis) != bool(self.key):
            raise mistake("needs either redis and key, or a command that prints the depth")
        return self


class Limits(Section):
    memory: SizeOrPercent | None = None
    # Of one core, as `top` shows it.
    cpu: Annotated[Amount, _amount(("%",), "90%, or 400% for four cores", 1e6)] | None = None
    open_files: Annotated[Amount, _amount(("", "%"), "90% or 5000")] | None = None
    disk: Annotated[list[Disk], BeforeValidator(listed)] = Field(default_factory=list)
    certificate: Annotated[list[Certificate], BeforeValidator(listed)] = Field(default_factory=list)
    file_age: Annotated[list[FileAge], BeforeValidator(listed)] = Field(default_factory=list)
    queue: Queue | None = None
    # How long a figure that swings must stay over its limit.
    lasting: Seconds = Field(default=timedelta(seconds=30), alias="for")
    leaks: bool = True

    @property
    def names(self) -> list[str]:
        """The limits that are declared, as they are written."""
        keys = {"memory": self.memory, "cpu": self.cpu, "openFiles": self.open_files}
        more = {"disk": self.disk, "certificate": self.certificate, "fileAge": self.file_age}
        return [name for name, limit in (keys | more | {"queue": self.queue}).items() if limit]

    @property
    def are_on_processes(self) -> bool:
        return bool(self.memory or self.cpu or self.open_files)

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not self.names:
            raise mistake("names no limit; write it like {memory: 500MB}")
        return self
