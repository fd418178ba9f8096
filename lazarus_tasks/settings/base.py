"""Building blocks of the configuration schema."""

import re
from datetime import timedelta
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from lazarus_tasks.model.enums import ErrorType, Safety, Severity, squash

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|min|s|m|h|d)? ?")


def mistake(problem: str, *at: str | int) -> PydanticCustomError:
    """An error for the key `at`, below the section that is being validated."""
    return PydanticCustomError("mistake", "{problem}", {"problem": problem, "at": at})


def nearest(word: str, choices: list[str]) -> str:
    by_squashed = {squash(choice): choice for choice in choices}
    near = get_close_matches(squash(word), by_squashed, n=1, cutoff=0.5)
    return f"did you mean {by_squashed[near[0]]}?" if near else f"use one of {', '.join(choices)}"


class Section(BaseModel):
    """Keys are read in camelCase or snake_case, and a misspelt one is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
        # The default engine takes megabytes for `\w`. Here `$` allows a line break, so write `\Z`.
        regex_engine="python-re",
    )

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, value: Any) -> Any:
        value = cls.expand_shorthand(value)
        if not isinstance(value, dict):
            return value
        aliases = {squash(f.alias or name): f.alias or name for name, f in cls.model_fields.items()}
        spelt = {}
        for key, item in value.items():
            alias = aliases.get(squash(str(key)))
            if alias is None:
                raise mistake(f"unknown key; {nearest(str(key), list(aliases.values()))}", str(key))
            if item is not None:
                spelt[alias] = item
        return spelt

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """Override to accept a shorter way of writing the section."""
        return value


def read_duration(value: object, unit: str = "s") -> timedelta:
    """`30s`, `1h 30m`, or a bare number of `unit`."""
    if isinstance(value, timedelta):
        return value
    text, seconds, position = str(value).strip().lower(), 0.0, 0
    while position < len(text) and (part := _AMOUNT.match(text, position)):
        if part[2] is None and part[0] != text:
            break
        seconds += float(part[1]) * _SECONDS[part[2] or unit]
        position = part.end()
    if not text or position < len(text) or seconds > 36_500 * 86_400:
        raise ValueError(f"{value!r} is not a duration; write it like 500ms, 30s, 5m, 2h or 7d")
    return timedelta(seconds=seconds)


def _above_zero(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than zero")
    return duration


def folder_of(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder") or Path.cwd())


def has_new_defaults(context: Any) -> bool:
    """While a target is read: whether the operator has written `defaults: 2`."""
    return bool((context or {}).get("defaults", 1) >= 2)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return folder_of(info) / path.expanduser()


def _argument_list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(
            "must be a list of arguments, such as [systemctl, restart, web]; "
            "for a shell, write [sh, -c, '...']"
        )
    if isinstance(value, list):
        if not value:
            raise ValueError("needs at least the program's name")
        # YAML reads the programs `true` and `false` as booleans.
        return [str(word).lower() if isinstance(word, bool) else word for word in value]
    return value


def _linear_pattern(pattern: str) -> str:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(
            f"not a usable pattern ({reason}); patterns are RE2, "
            "which has no look-around or back-references"
        ) from None
    return pattern


def _web_address(url: str) -> str:
    if not re.match(r"https?://[^/\s]+\S*$", url):
        raise ValueError("must be an address that starts with http:// or https://")
    return url


def _known_type(value: object, info: ValidationInfo) -> ErrorType:
    """A shipped or declared type. The loader supplies the declared names; without it, any does."""
    kind, declared = ErrorType.read(value), (info.context or {}).get("types")
    if declared is None or ErrorType.shipped(kind):
        return kind
    for name in declared:
        if squash(name) == squash(str(value)):
            return ErrorType.read(name)
    hint = nearest(str(value), [*ErrorType, *declared])
    raise ValueError(f"{value!r} is not known; {hint} (declare your own types under errorTypes)")


def _host_and_port(address: str) -> str:
    host, _, port = address.replace("{instance}", "1").rpartition(":")
    if address != "{instance}" and not (host and port.isdecimal() and 0 < int(port) < 65_536):
        raise ValueError("must be host:port, such as 127.0.0.1:5432")
    return address


def listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Seconds = Annotated[timedelta, BeforeValidator(read_duration)]
Millis = Annotated[timedelta, BeforeValidator(partial(read_duration, unit="ms"))]
Minutes = Annotated[timedelta, BeforeValidator(partial(read_duration, unit="m"))]
AboveZero = AfterValidator(_above_zero)
Interval = Annotated[Seconds, AboveZero]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
Argv = Annotated[list[str], BeforeValidator(_argument_list)]
Pattern = Annotated[str, AfterValidator(_linear_pattern)]
Url = Annotated[str, AfterValidator(_web_address)]
HostPort = Annotated[str, AfterValidator(_host_and_port)]
Names = Annotated[list[str], BeforeValidator(listed)]
TypeName = Annotated[ErrorType, BeforeValidator(_known_type)]
SafetyName = Annotated[Safety, BeforeValidator(Safety.read)]
SeverityName = Annotated[Severity, BeforeValidator(Severity.read)]
