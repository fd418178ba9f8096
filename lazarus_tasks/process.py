"""Run a command safely: no shell, bounded output, and a timeout that kills its process group."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lazarus_tasks.recognition.redaction import redact

KEPT_OUTPUT = 64 * 1024
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOG_FLOOD = 64 * 1024 * 1024
_LOG_ROTATION = 8 * 1024 * 1024
# What would let a program approve actions, or read and forge Lazarus's records.
_PRIVATE = (
    *("LAZARUS_OPERATOR_TOKEN", "LAZARUS_HOST_TOKEN", "LAZARUS_FLOWER_PASSWORD"),
    *("LAZARUS_MONGO_URL", "LAZARUS_REDIS_URL", "LAZARUS_SENTINEL_PASSWORD"),
)
# Celery sets these in our workers. They would mislead a target that runs Celery itself.
_CELERYS = ("CELERY_LOG_", "_MP_FORK_", "FORKED_BY_MULTIPROCESSING", "celery_dummy_proxy")
# What honcho, systemd or supervisord told Lazarus about its own process.
_LAUNCHERS = frozenset(
    """PORT HONCHO_PROCESS_NAME SUPERVISOR_ENABLED SUPERVISOR_PROCESS_NAME SUPERVISOR_GROUP_NAME
    NOTIFY_SOCKET INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID WATCHDOG_PID WATCHDOG_USEC
    LISTEN_PID LISTEN_FDS LISTEN_FDNAMES STATE_DIRECTORY CACHE_DIRECTORY RUNTIME_DIRECTORY
    LOGS_DIRECTORY CONFIGURATION_DIRECTORY CREDENTIALS_DIRECTORY""".split()  # noqa: SIM905
)
# These configure the client inside an application, and hold no secret.
_FOR_CLIENTS = ("LAZARUS_URL", "LAZARUS_ENVIRONMENT", "LAZARUS_SPOOL_DIR")

OnOutput = Callable[[int, bytes], None]


@dataclass(frozen=True)
class Finished:
    """`code` is None when the command could not start or was cut off; `problem` says why."""

    code: int | None
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    problem: str = ""

    @property
    def ok(self) -> bool:
        return self.code == 0

    def summary(self, between: str = " ") -> str:
        """With the output's last lines. A secret that is cut in two would not be recognised."""
        lines = redact(self.stderr.strip() or self.stdout.strip()).splitlines()[-5:]
        while len(lines) > 1 and sum(map(len, lines)) > 300:
            del lines[0]
        output = between.join(" ".join(line.split()) for line in lines if line.strip())[:1000]
        ending = self.problem or f"exited {self.code}"
        return f"{ending}: {output}" if output else ending


def script_environment() -> dict[str, str]:
    """For a script that the user runs through us: as from their shell, less our own keys."""
    withheld = _PRIVATE + _CELERYS
    return {name: value for name, value in os.environ.items() if not name.startswith(withheld)}


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """For a service or a tool: nothing that was meant for Lazarus itself, and then `extra`."""
    inherited = {
        name: value
        for name, value in script_environment().items()
        if name in _FOR_CLIENTS or not (name.startswith("LAZARUS_") or name in _LAUNCHERS)
    }
    return inherited | dict(extra or {})


def run(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = b"",
    log: Path | None = None,
    keep: int = KEPT_OUTPUT,
    on_start: Callable[[int], None] | None = None,
    on_output: OnOutput | None = None,
) -> Finished:
    """Run to the end, and keep the last `keep` bytes of each stream.

    `env` is the whole environment, and `stdin=None` passes ours through. With `log`, output is
    appended to that file instead of a pipe, so a service that the command leaves running can go on
    writing after we are gone. `on_output` gets (1 or 2, bytes) as they come, except with `log`.
    """
    started = time.monotonic()
    with ExitStack() as stack:
        sink = stack.enter_context(_open_log(log)) if log else None
        offset = os.fstat(sink.fileno()).st_size if sink else 0
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=child_environment() if env is None else env,
                stdin=None if stdin is None else _as_file(stdin, stack),
                stdout=sink or subprocess.PIPE,
                stderr=sink or subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return Finished(None, problem=_why_not_started(argv, error))
        stack.enter_context(child)
        output = {1: bytearray(), 2: bytearray()}
        try:
            if on_start:
                on_start(child.pid)
            if sink:
                _wait_logged(child, started + timeout, sink, offset)
            else:
                _wait_piped(child, started + timeout, output, keep, on_output)
        finally:
            cut_off = child.poll() is None
            if cut_off:
                kill_group(child.pid)
        if sink:
            end = os.fstat(sink.fileno()).st_size
            output[1] += os.pread(sink.fileno(), keep, max(offset, end - keep))
    seconds = time.monotonic() - started
    late = cut_off and seconds >= timeout
    why = f"was killed after {timeout:g}s" if late else "was killed for flooding its output"
    stdout, stderr = (bytes(stream).decode(errors="replace") for stream in output.values())
    code = None if cut_off else child.returncode
    return Finished(code, stdout, stderr, seconds, late, why if cut_off else "")


def spawn(
    argv: Sequence[str], *, log: Path, cwd: Path | None, env: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start a program that outlives us. Raises OSError if it cannot start."""
    import threading

    with _open_log(log) as sink:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
    # Unreaped, it would linger as a zombie whose pid still looks alive.
    threading.Thread(target=child.wait, daemon=True).start()
    return child


def kill_group(group: int, how: signal.Signals = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, how)


def started_at(pid: int) -> float | None:
    """None if it is dead. With the pid, this names one process even after pids are reused."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Counted from boot, so that setting the clock does not change it.
        return round(process.create_time() - psutil.boot_time(), 2)
    except psutil.Error:
        return None


def boot_id() -> str:
    """After a reboot, another program can have the same pid and the same age."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        import psutil

        return str(round(psutil.boot_time()))


def is_running(pid: int, since: float | None) -> bool:
    now = started_at(pid)
    return now is not None and since is not None and abs(now - since) < 1.5


def _open_log(log: Path) -> IO[bytes]:
    log.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with suppress(FileNotFoundError):
        if log.stat().st_size > _LOG_ROTATION:
            log.replace(log.with_name(f"{log.name}.1"))
    return open(log, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600))


def _as_file(data: bytes, stack: ExitStack) -> IO[bytes] | int:
    if not data:
        return subprocess.DEVNULL
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _why_not_started(argv: Sequence[str], error: Exception) -> str:
    if isinstance(error, OSError):
        return f"could not start: {error.filename or argv[0]}: {error.strerror}"
    return f"could not start: {error}"


def _wait_logged(
    child: subprocess.Popen[bytes], deadline: float, log: IO[bytes], start: int
) -> None:
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            child.wait(min(left, 0.05))
        if child.returncode is not None or os.fstat(log.fileno()).st_size - start > _LOG_FLOOD:
            return


def _wait_piped(
    child: subprocess.Popen[bytes],
    deadline: float,
    output: dict[int, bytearray],
    keep: int,
    on_output: OnOutput | None,
) -> None:
    assert child.stdout and child.stderr
    with selectors.DefaultSelector() as pipes:
        pipes.register(child.stdout, selectors.EVENT_READ, 1)
        pipes.register(child.stderr, selectors.EVENT_READ, 2)
        while pipes.get_map() and (left := deadline - time.monotonic()) > 0:
            # Something that it left behind may hold the pipes open, so do not wait for their end.
            exited = child.poll() is not None
            ready = pipes.select(0 if exited else min(left, 0.05))
            if exited and not ready:
                return
            for key, _ in ready:
                if not (chunk := os.read(key.fd, 65_536)):
                    pipes.unregister(key.fileobj)
                    continue
                output[key.data] += chunk
                del output[key.data][:-keep]
                if on_output:
                    on_output(key.data, chunk)
    with suppress(subprocess.TimeoutExpired):
        child.wait(max(deadline - time.monotonic(), 0))
