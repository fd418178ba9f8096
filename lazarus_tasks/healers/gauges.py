"""Measure a disk, a certificate, a file or a queue against its limit."""

import os
import shlex
import socket
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from lazarus_tasks import process
from lazarus_tasks.healers.figures import megabytes
from lazarus_tasks.healers.reading import Reading
from lazarus_tasks.model.base import LazarusError, spell, utcnow
from lazarus_tasks.settings.limits import Certificate, Disk, FileAge, Queue

T = TypeVar("T")
_TIMEOUT = 5
# The level of what has no figure, as a file that is missing.
_FAR_OVER = 2.0
_LENGTH_OF = {b"list": "LLEN", b"stream": "XLEN", b"zset": "ZCARD", b"set": "SCARD"}


class Unmeasurable(LazarusError):
    pass


class NotMeasuredYet(Unmeasurable):
    """The figure is worth waiting for."""


@dataclass(frozen=True)
class Measure:
    reading: Reading
    # The figure as a multiple of its limit.
    level: float = 0.0


def worst_of(gauge: Callable[[T], Measure], limits: list[T]) -> Measure:
    """One that cannot be measured does not hide another that is over its limit."""
    found = []
    for limit in limits:
        try:
            found.append(gauge(limit))
        except Unmeasurable as error:
            found.append(Measure(Reading.cannot_tell(str(error))))
    level = max((each.level for each in found), default=0.0)
    return Measure(Reading.worst([each.reading for each in found]), level)


def disk(limit: Disk) -> Measure:
    try:
        stats = os.statvfs(limit.path)
    except OSError as error:
        raise Unmeasurable(f"{limit.path}: {error.strerror}") from None
    free, used = (n * stats.f_frsize for n in (stats.f_bavail, stats.f_blocks - stats.f_bfree))
    # As `df` counts: what is reserved for root is neither.
    whole = max(used + free, 1)
    said = f"the disk of {limit.path} is {used / whole:.0%} full, with {megabytes(free)} free"
    inodes = stats.f_files - stats.f_favail
    levels = [
        used / limit.used.of(whole) if limit.used else 0,
        limit.free.of(whole) / max(free, 1) if limit.free else 0,
        inodes / limit.inodes.of(stats.f_files) if stats.f_files else 0,
    ]
    if levels[0] > 1:
        said += f"; the limit is {limit.used}"
    elif levels[1] > 1:
        said += f"; it needs {limit.free}"
    elif levels[2] > 1:
        said += f", but {inodes / stats.f_files:.0%} of its inodes are used"
        said += f"; the limit is {limit.inodes}"
    return at_level(max(levels), said)


def at_level(level: float, said: str) -> Measure:
    return Measure(Reading.present(said) if level > 1 else Reading.gone(said), level)


def certificate(limit: Certificate) -> Measure:
    from cryptography import x509

    where = f"in {limit.file}" if limit.file else f"at {limit.address}"
    try:
        pem = limit.file.read_bytes() if limit.file else _served(limit.address or "")
        end = min(each.not_valid_after_utc for each in x509.load_pem_x509_certificates(pem))
    except OSError as error:
        raise Unmeasurable(f"the certificate {where} cannot be read: {error}") from None
    except ValueError:
        raise Unmeasurable(f"there is no PEM certificate {where}") from None
    left = end - utcnow()
    when = f"expires in {spell(left)}" if end > utcnow() else f"expired {spell(-left)} ago"
    said = f"the certificate {where} {when}, on {end:%Y-%m-%d}"
    return at_level(limit.left / left if left > timedelta(0) else _FAR_OVER, said)


def _served(address: str) -> bytes:
    """Unverified, because one that has expired must be read too. Nothing is sent."""
    host, _, port = address.rpartition(":")
    context, host = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), host.strip("[]")
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with (
        socket.create_connection((host, int(port)), _TIMEOUT) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True) or b"").encode()


def file_age(limit: FileAge) -> Measure:
    try:
        age = utcnow() - datetime.fromtimestamp(limit.path.stat().st_mtime, UTC)
    except FileNotFoundError:
        return at_level(_FAR_OVER, f"{limit.path} does not exist")
    except OSError as error:
        raise Unmeasurable(f"{limit.path}: {error.strerror}") from None
    said = f"{limit.path} was last written {spell(age)} ago"
    if age > limit.max:
        said += f"; the limit is {spell(limit.max)}"
    return at_level(age / limit.max, said)


def queue_depth(limit: Queue, cwd: Path, env: Mapping[str, str]) -> int:
    if limit.command:
        done = process.run(limit.command, timeout=_TIMEOUT, cwd=cwd, env=env)
        if not done.ok or not done.stdout.strip().isdecimal():
            said = f"`{shlex.join(limit.command)}` {done.summary()}"
            raise Unmeasurable(f"{said}; it must print one whole number")
        return int(done.stdout)
    import redis

    assert limit.redis
    timeouts = {"socket_timeout": _TIMEOUT, "socket_connect_timeout": _TIMEOUT}
    try:
        with redis.Redis.from_url(limit.redis, **timeouts) as client:
            # Redis deletes an empty list, and LLEN counts a missing one as 0.
            ways = [_LENGTH_OF.get(client.type(key), "LLEN") for key in limit.key]
            return sum(map(client.execute_command, ways, limit.key))
    except (redis.RedisError, ValueError) as error:
        raise Unmeasurable(f"the queue's Redis cannot be asked: {error}") from None
