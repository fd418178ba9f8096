"""Rotation and resuming, on real files."""

import gzip
import os
import shutil

import pytest

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.tail.files import FollowedFile
from tests.support import wait_for
from tests.unit.sources.logs.samples import PYTHON, docker, lines


def write(path, *messages):
    with path.open("a") as file:
        file.write(lines(*({"message": message} for message in messages)))


def drain(followed):
    items = followed.read()
    while followed.busy:
        items += followed.read()
    followed.save()
    return items


def messages(followed):
    return [item.record["message"] for item in drain(followed)]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


def follow(log, from_start=True, once=False):
    return FollowedFile(log, log.parent, from_start, once)


def rename(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    shutil.copy2(log, f"{log}.1")
    os.truncate(log, 0)


def compress(log):
    log.with_name("app.log-20260105.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
def test_rotation_loses_and_repeats_nothing(log, rotate, restart):
    write(log, "one")
    followed = follow(log)
    assert messages(followed) == ["one"]
    write(log, "two")
    rotate(log)
    write(log, "three", "four", "five")
    if restart:
        del followed
        followed = follow(log)
    assert messages(followed) == ["two", "three", "four", "five"]
    del followed
    assert messages(follow(log)) == []


@pytest.mark.parametrize("restart", [False, True])
def test_files_that_came_and_went_unseen_are_read(log, restart):
    write(log.with_name("app.log.3"), "ancient")
    os.utime(log.with_name("app.log.3"), (1, 1))
    write(log, "one")
    followed = follow(log)
    assert messages(followed) == ["one"]
    log.rename(f"{log}.2")
    between = log.with_name("app.log.1")
    write(between, "two")
    os.utime(between, (between.stat().st_mtime + 1,) * 2)
    write(log, "three")
    if restart:
        del followed
        followed = follow(log)
    assert messages(followed) == ["two", "three"]


def test_a_writer_that_keeps_the_renamed_file_open_is_still_heard(log):
    write(log, "one")
    followed = follow(log)
    rename(log)
    write(log, "two")
    assert messages(followed) == ["one", "two"]
    write(log.with_name("app.log.1"), "late")
    assert messages(followed) == ["late"]


def test_the_same_line_after_truncation_is_a_new_event(log):
    write(log, "same")
    followed = follow(log)
    (first,) = drain(followed)
    os.truncate(log, 0)
    assert drain(followed) == []
    write(log, "same")
    (second,) = drain(followed)
    assert first.place != second.place


def test_what_was_read_but_not_saved_comes_again_under_the_same_identity(log):
    write(log, "same", "same")
    unsaved = follow(log).read()
    assert drain(follow(log)) == unsaved
    assert unsaved[0].place != unsaved[1].place


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_new_file_is_joined_after_its_last_whole_line(log, encoding):
    with log.open("w", encoding=encoding) as file:
        print('{"message": "old"}\n{"message": "ne', end="", file=file, flush=True)
        assert drain(follow(log, from_start=False)) == []
        print('w"}', file=file, flush=True)
    (item,) = drain(follow(log, from_start=False))
    assert (item.record, item.line) == ({"message": "new"}, 2)


def test_a_file_that_appears_later_is_read_from_its_start(log):
    followed = follow(log, from_start=False)
    assert drain(followed) == []
    write(log, "first")
    assert messages(followed) == ["first"]


def test_stopping_inside_a_trace_does_not_split_it(log):
    log.write_text(PYTHON[:80])
    assert follow(log).read() == []
    log.write_text(PYTHON)
    assert messages(follow(log, once=True)) == ["LookupError: thé"]


def test_a_trace_comes_out_though_another_stream_never_goes_quiet(log):
    log.write_text(docker(PYTHON))
    followed = follow(log)

    def chatter():
        with log.open("a") as file:
            file.write(docker("tick", "stdout"))
        return messages(followed)

    heard = wait_for(chatter)
    assert heard[0] == "LookupError: thé"
    assert len(heard) < 400


def test_one_file_has_one_follower(log):
    first = follow(log)
    with pytest.raises(LazarusError, match="Another"):
        follow(log)
    assert not first.ended
