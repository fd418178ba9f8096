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
    """Any path on the disk. The default is the configuration's folder."""
    used: Percent | None = None
    """How much of the disk may be used. The default is 90%, unless you give `free`."""
    free: SizeOrPercent | None = None
    """How much must stay free, such as `2GB` or `10%`."""
    inodes: Percent = Field(default="95%", validate_default=True)
    """How many of its inodes may be used."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            value = {"used" if _AMOUNT.fullmatch(str(value)) else "path": value}
        return value if "free" in value else {"used": "90%", **value}


class Certificate(Section):
    file: LocalPath | None = None
    """A PEM file to read."""
    address: HostPort | None = None
    """A server whose certificate is read, in place of `file`."""
    left: Seconds = timedelta(days=14)
    """The certificate is reported when it has less time left than this."""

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
    """The file."""
    max: Interval
    """How long it may go unmodified."""


class Queue(Section):
    redis: Annotated[str, Field(pattern=r"^(rediss?|unix)://")] | None = None
    """The address of the Redis that holds the queue."""
    key: Names = Field(default_factory=list)
    """The keys that hold the queue."""
    command: Argv | None = None
    """A command that prints the queue's length, in place of `redis` and `key`."""
    max: NonNegativeInt
    """The longest that the queue may be, unless it is getting shorter."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.redis) == bool(self.command) or bool(self.redis) != bool(self.key):
            raise mistake("needs either redis and key, or a command that prints the depth")
        return self


class Limits(Section):
    memory: SizeOrPercent | None = None
    """The memory of the process and its descendants, such as `500MB`, or `20%` of the machine's or
    container's."""
    cpu: Annotated[Amount, _amount(("%",), "90%, or 400% for four cores", 1e6)] | None = None
    """Their CPU use as a share of one core, so `400%` is four cores."""
    open_files: Annotated[Amount, _amount(("", "%"), "90% or 5000")] | None = None
    """Their open files, such as `5000` in all, or `90%` of any one process's own limit."""
    disk: Annotated[list[Disk], BeforeValidator(listed)] = Field(default_factory=list)
    """Disks that must not fill up. A path or a percentage alone is short for `path` or `used`."""
    certificate: Annotated[list[Certificate], BeforeValidator(listed)] = Field(default_factory=list)
    """Certificates that must not expire. A file or a `host:port` alone is short for `file` or
    `address`."""
    file_age: Annotated[list[FileAge], BeforeValidator(listed)] = Field(default_factory=list)
    """Files that must keep being modified."""
    queue: Queue | None = None
    """A queue that must not back up."""
    lasting: Seconds = Field(default=timedelta(seconds=30), alias="for")
    """How long `memory`, `cpu`, `openFiles` and `queue` must stay over their limits. The others are
    reported at once."""
    leaks: bool = True
    """Whether memory or open files that grow steadily are reported before they reach the limit."""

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
