"""The faults. Each returns once it is lifted, or False if it found nothing to strike just now."""

import os
import random
import resource
import shutil
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import psutil

from drills.faults import junk
from drills.faults.counting import Books
from drills.faults.load import Load
from drills.faults.programs import is_alive, send, until
from drills.faults.rig import DISK_SIZE, ROLES, Rig
from drills.faults.targets import HOSTS


@dataclass
class Scene:
    rig: Rig
    load: Load
    books: Books
    locks: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))


@dataclass(frozen=True)
class Kind:
    name: str
    weight: float
    strike: Callable[[Scene, random.Random], bool]
    # Faults that name the same thing here take turns.
    needs: str = ""
    # It needs none of `up`'s own stores, and does not by itself hold up healing for long.
    in_failovers: bool = False


@contextmanager
def frozen(processes: list[psutil.Process]) -> Iterator[None]:
    send(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


@contextmanager
def memory_limit(rig: Rig) -> Iterator[None]:
    """So low that no amount of draining gets Redis under it."""
    rig.redis.config_set("maxmemory", 100_000)
    try:
        yield
    finally:
        until(lambda: rig.redis.config_set("maxmemory", 0), 120)


def full_disk(rig: Rig) -> AbstractContextManager[None]:
    """Where nothing can be mounted, a limit on the size of files stands in for it."""
    return _full_tmpfs(rig) if rig.mounted else _no_file_grows(rig)


@contextmanager
def _full_tmpfs(rig: Rig) -> Iterator[None]:
    ballast, done = rig.data / "ballast", threading.Event()

    def keep_full() -> None:
        """A MongoDB that starts again deletes its old journal, which makes room."""
        with ballast.open("wb", buffering=0) as file:
            while not done.is_set():
                try:
                    file.write(bytes(2**20))
                except OSError:
                    done.wait(0.02)

    until(lambda: rig.mount(f"remount,size={shutil.disk_usage(rig.data).used + 2**20}"), 30)
    filler = threading.Thread(target=keep_full, daemon=True)
    filler.start()
    try:
        yield
    finally:
        done.set()
        filler.join()
        rig.mount(f"remount,size={DISK_SIZE}")
        ballast.unlink(missing_ok=True)


@contextmanager
def _no_file_grows(rig: Rig) -> Iterator[None]:
    stores = [*rig.parts("redis"), *rig.parts("mongo")]

    def limit_files(size: int) -> None:
        for store in stores:
            with suppress(psutil.Error):
                store.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files(1)
    try:
        yield
    finally:
        limit_files(resource.RLIM_INFINITY)


def _awake(rig: Rig, name: str) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [part for part in rig.parts(name) if part.status() != psutil.STATUS_STOPPED]
    return []


def _kill(name: str, scene: Scene, dice: random.Random) -> bool:
    found = scene.rig.parts(name)
    # The second server and scheduler take seconds of CPU to start, so they are struck less often.
    pool = found[:1] if name in ("server", "scheduler") and dice.random() < 0.85 else found
    if not (pool and scene.rig.end([victim := dice.choice(pool)], signal.SIGKILL)):
        return False
    return until(lambda: not is_alive(victim), 30)


def _healing(rig: Rig) -> tuple[psutil.Process, psutil.Process] | None:
    """A heal worker, and a child of its pool whose command is running."""
    pids = rig.targets.workers_healing()
    with suppress(psutil.Error):
        for worker in _awake(rig, "heal") if pids else ():
            for child in worker.children():
                if child.pid in pids:
                    return worker, child
    return None


def _mid_heal(which: int, how: signal.Signals, scene: Scene, dice: random.Random) -> bool:
    pair = _healing(scene.rig)
    return bool(pair and scene.rig.end([pair[which]], how))


def _kill_any_child(scene: Scene, dice: random.Random) -> bool:
    children = [child for worker in scene.rig.parts("heal") for child in worker.children()]
    return bool(children and scene.rig.end([dice.choice(children)], signal.SIGKILL))


def _freeze(scene: Scene, dice: random.Random) -> bool:
    found = _awake(scene.rig, dice.choice(ROLES))
    return len(found) > 1 and _past_the_lease(scene, dice, dice.choice(found))


def _freeze_mid_heal(scene: Scene, dice: random.Random) -> bool:
    pair = _healing(scene.rig)
    return bool(pair and _past_the_lease(scene, dice, pair[0]))


def _past_the_lease(scene: Scene, dice: random.Random, worker: psutil.Process) -> bool:
    """Its commands are frozen with it, so that they are still at work when it wakes."""
    with frozen([worker, *worker.children(recursive=True)]):
        time.sleep(scene.rig.lease * dice.uniform(1.2, 1.5))
    return True


def _end_up(how: signal.Signals, everything: bool, scene: Scene, dice: random.Random) -> bool:
    rig = scene.rig
    if not rig.is_back():
        return False
    rig.remember()
    victim = rig.up.process
    rig.end(rig.everything() if everything else [victim], how)
    return until(lambda: not is_alive(victim), 120) and until(rig.up.is_ready, 300)


def _cut(link: str, scene: Scene, dice: random.Random) -> bool:
    return scene.rig.proxies[link].cut()


def _stall(link: str, scene: Scene, dice: random.Random) -> bool:
    """Some stalls outlast every timeout, and some end with the loss of what was held up."""
    proxy = scene.rig.proxies[link]
    proxy.flowing.clear()
    time.sleep(scene.rig.lease * dice.choice((0.1, 0.3, 0.3, 0.8, 1.5)))
    if dice.random() < 0.5:
        proxy.cut()
    proxy.flowing.set()
    return True


def _on_a_host(
    strike: Callable[[str, Scene, random.Random], bool],
    in_a_heal: bool,
    scene: Scene,
    dice: random.Random,
) -> bool:
    name = dice.choice(list(HOSTS))
    pids = {process.pid for process in scene.rig.parts(name)}
    if in_a_heal and not pids & scene.rig.targets.workers_healing():
        return False
    if not (pids and scene.locks[name].acquire(blocking=False)):
        return False
    try:
        return strike(name, scene, dice)
    finally:
        scene.locks[name].release()


def _for_a_while(
    state: Callable[[Rig], AbstractContextManager[None]], scene: Scene, dice: random.Random
) -> bool:
    if not scene.rig.is_back():
        return False
    with state(scene.rig):
        time.sleep(dice.uniform(1, 3))
    # Redis holds the last writes in memory until it finds that there is room again.
    return until(scene.rig.redis.ping, 120)


def _empty_redis(scene: Scene, dice: random.Random) -> bool:
    scene.books.empty_redis()
    return True


def _wrong_clock(scene: Scene, dice: random.Random) -> bool:
    sent = len(scene.load.sends)
    scene.load.clock_error = timedelta(hours=dice.choice((-1, 1)) * dice.uniform(2, 30))
    struck = until(lambda: len(scene.load.sends) > sent + 3, 10)
    scene.load.clock_error = timedelta(0)
    return struck


def _trick(role: str, trick: str, scene: Scene, dice: random.Random) -> bool:
    """The next command in this role takes the card, and plays it."""
    card = scene.rig.targets.tricks / f"{role}.{os.urandom(4).hex()}.{trick}"
    card.touch()
    if not until(lambda: not card.exists(), 60):
        with suppress(FileNotFoundError):
            card.unlink()
            return False
    return True


def _junk(scene: Scene, dice: random.Random) -> bool:
    which = dice.choice(list(junk.pieces("")))
    queue = dice.choice(("celery", "lazarus.critical"))
    scene.load.push(queue, lambda mark: junk.pieces(mark)[which])
    return True


_KILL, _TERM = signal.SIGKILL, signal.SIGTERM
_TRICKS = {"hang": "hangs", "flood": "floods its output", "kill": "kills its process"}
_Quick = partial(Kind, in_failovers=True)
KINDS = [
    _Quick("kill -9 a pool child", 7, _kill_any_child),
    _Quick("kill -9 a pool child in a heal", 4, partial(_mid_heal, 1, _KILL)),
    _Quick("kill -9 a heal worker", 3, partial(_kill, "heal")),
    _Quick("kill -9 a heal worker in a heal", 2, partial(_mid_heal, 0, _KILL)),
    _Quick("SIGTERM a heal worker in a heal", 2, partial(_mid_heal, 0, _TERM)),
    _Quick("kill -9 an intake worker", 6, partial(_kill, "intake")),
    _Quick("kill -9 a pipeline worker", 7, partial(_kill, "pipeline")),
    _Quick("kill -9 a scheduler", 5, partial(_kill, "scheduler")),
    _Quick("kill -9 a server", 5, partial(_kill, "server")),
    Kind("kill -9 Redis", 3, partial(_kill, "redis"), needs="stores"),
    Kind("kill -9 MongoDB", 1.5, partial(_kill, "mongo")),
    Kind("kill -9 up", 0.3, partial(_end_up, _KILL, False), needs="stores"),
    Kind("kill -9 everything", 0.3, partial(_end_up, _KILL, True), needs="stores"),
    Kind("SIGTERM up", 0.2, partial(_end_up, _TERM, False), needs="stores"),
    Kind("freeze a worker past its lease", 1.5, _freeze),
    Kind("freeze a worker in a heal past its lease", 1.5, _freeze_mid_heal),
    Kind("empty Redis", 0.3, _empty_redis, needs="stores"),
    Kind("cut connections to Redis", 7, partial(_cut, "Redis")),
    Kind("cut connections to MongoDB", 7, partial(_cut, "MongoDB")),
    Kind("stall connections to Redis", 2.5, partial(_stall, "Redis"), needs="Redis"),
    Kind("stall connections to MongoDB", 2.5, partial(_stall, "MongoDB"), needs="MongoDB"),
    Kind("fill the disk", 1, partial(_for_a_while, full_disk), needs="stores"),
    Kind("Redis at its memory limit", 2, partial(_for_a_while, memory_limit), needs="stores"),
    _Quick("kill -9 a host", 2, partial(_on_a_host, _kill, False)),
    _Quick("kill -9 a host in a heal", 1, partial(_on_a_host, _kill, True)),
    _Quick("cut a host's connections", 4, partial(_on_a_host, _cut, False)),
    _Quick("cut a host's connections in a heal", 1.5, partial(_on_a_host, _cut, True)),
    _Quick("stall a host's link", 1.5, partial(_on_a_host, _stall, False)),
    _Quick("stall a host's link in a heal", 1, partial(_on_a_host, _stall, True)),
    _Quick("a sender's clock hours off", 5, _wrong_clock, needs="clock"),
    _Quick("junk on the queue", 12, _junk),
    *(
        _Quick(f"a {who} {does}", weight, partial(_trick, role, trick))
        for role, who, weight in (("restart", "healer", 1.5), ("probe", "probe", 2.5))
        for trick, does in _TRICKS.items()
    ),
]
