import gzip
import io
import json
import os
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.sources.events import read_event
from lazarus_tasks.sources.logs import Unreadable, read_stream
from tests.support import T0
from tests.unit.sources.logs.samples import MIXED, PYTHON, lines, read

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
SAVED = {
    "bom": MIXED.encode("utf-8-sig"),
    "crlf": MIXED.replace("\n", "\r\n").encode(),
    "cr": MIXED.replace("\n", "\r").encode(),
    "utf-16": MIXED.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": MIXED.encode("utf-16-be"),
    "utf-32": MIXED.encode("utf-32"),
    "windows-1252": MIXED.encode("cp1252"),
    "colours": "".join(f"\x1b[1;31m{row}\x1b[0m\n" for row in MIXED.splitlines()).encode(),
    "blank lines": ("\n" + MIXED.replace("\n", "\n \n")).encode(),
    "no last line end": MIXED.rstrip().encode(),
    "hole from truncation": bytes(3 << 20) + MIXED.encode(),
    "pasted into Markdown": f"# Errors: today\n// fatal: all\n```log\n{MIXED}```\n".encode(),
    "gzip": gzip.compress(MIXED.encode()),
    "two gzips": gzip.compress(MIXED[:99].encode()) + gzip.compress(MIXED[99:].encode()),
}


class Trickle(io.BytesIO):
    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def read1(self, _):
        return self.read(self.size)


@pytest.mark.parametrize("name", SAVED)
def test_reads_like_a_clean_file(name):
    assert read(SAVED[name]) == read(MIXED)


@pytest.mark.parametrize("size", [1, 3, 64])
@pytest.mark.parametrize("name", ["crlf", "utf-16", "utf-32", "two gzips"])
def test_chunks_may_end_anywhere(name, size):
    assert list(read_stream(Trickle(SAVED[name], size), T0)) == read(MIXED)


@pytest.mark.parametrize(
    "bad, reason",
    [
        ('{"message": "cut', "cut off"),
        ('{"message": "cut",', "cut off"),
        ('{"message": oops}', "not JSON"),
        ('{"rows": 3}', "message: is required"),
        ('{"message": "x", "severity": "EROOR"}', "did you mean ERROR"),
        ('{"message": "x", "a": ' + "[" * 2000 + "]" * 2000 + "}", "nested"),
        ('{"message": "' + "x" * (9 << 20) + '"}', "larger than"),
    ],
    ids=range(7),
)
def test_an_unreadable_record_is_named_and_its_neighbours_are_kept(bad, reason):
    before, unreadable, after = read(f'{{"message": "a"}}\n{bad}\n{{"message": "b"}}\n')
    assert (before, after) == ({"message": "a"}, {"message": "b"})
    assert unreadable.line == 2
    assert reason in unreadable.reason


def test_no_break_spaces_in_a_text_log_are_spaces():
    text = f"2026-01-05 11:00:00 ERROR one\n{PYTHON}2026-01-05 11:00:01 ERROR two\n"
    assert read(text.replace(" ", "\xa0")) == read(text)


def test_a_cut_off_gzip_gives_what_it_has():
    *events, last = read(gzip.compress(b"ERROR one\nERROR two\n")[:-6])
    assert [event["message"] for event in events] == ["one", "two"]
    assert "cut off" in last.reason


def test_a_cut_off_array_gives_what_it_has():
    event, stray, last = read('[{"message": "a"}, 7,\n {"mess')
    assert (event, stray.excerpt, last.line) == ({"message": "a"}, "7", 2)


def test_a_title_above_an_array_does_not_swallow_it():
    assert read('Export\n[\n  {\n    "message": "a"\n  }\n]\n')[1:] == [{"message": "a"}]


def test_a_one_line_array_of_any_length():
    events = [{"message": f'{n} é"}}\\' * 900} for n in range(400)]
    assert read(json.dumps(events, ensure_ascii=False)) == events


def test_a_huge_line_and_a_huge_trace_are_cut_but_keep_the_fault():
    trace = PYTHON.replace("    raise", '  File "a.py", line 1, in f\n' * 5000 + "    raise")
    long, deep = read("ERROR " + "x" * (3 << 20) + "\nINFO on\n" + trace)[::2]
    assert len(long["message"]) < 9000
    assert len(deep["stackTrace"]) < 33_000
    assert deep["stackTrace"].endswith("LookupError: thé")


def test_a_pipe_is_read_before_it_closes():
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as stream, os.fdopen(sink, "wb", buffering=0) as writer:
        writer.write(b'{"message": "a"}\n')
        assert next(read_stream(stream, T0)) == {"message": "a"}


def test_memory_does_not_grow_with_programs_that_fall_silent():
    def peak(count):
        text = "".join(f"Jan  5 11:00:00 h job[{pid}]: ERROR x\n" for pid in range(count))
        stream = io.BytesIO(text.encode())
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_stream(stream, T0)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < 1.5 * peak(4_000)


ROWS = st.sampled_from(MIXED.splitlines())
PIECES = ROWS | st.builds(lambda row, at: row[:at], ROWS, st.integers(0, 60)) | st.text(max_size=9)
NAMES = """message msg level severity time t s attr err error stack cause type component context id
@t @mt @x @r MessageTemplate Properties log stream MESSAGE PRIORITY timestamp"""
KEYS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", " ", "stdout", "error"]) | ROWS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


def assert_accounted_for(data):
    found = read(data)
    for item in found:
        assert isinstance(item, Unreadable) or read_event(item, T0).message
    return found


@seeded
@given(st.lists(PIECES, max_size=20), st.binary(max_size=20))
def test_any_text_gives_valid_events(pieces, noise):
    assert_accounted_for("\n".join(pieces).encode() + noise)


@seeded
@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=6))
def test_any_object_is_an_event_or_is_named(data):
    assert len(assert_accounted_for(lines(data))) == 1 or {"log", "MESSAGE"} & set(data)


@seeded
@given(st.lists((st.text() | PIECES).filter(str.strip), max_size=8), st.sampled_from([None, 2]))
def test_own_events_pass_through_whatever_they_say(messages, indent):
    events = [{"component": "cart", "message": message} for message in messages]
    assert read(lines(*events)) == events
    assert read(json.dumps(events, indent=indent, ensure_ascii=False)) == events


@seeded
@given(st.lists(PIECES, max_size=12))
def test_nothing_before_it_swallows_an_error(pieces):
    text = "INFO up\n" + "\n".join(pieces) + "\n2026-01-05 11:00:00 ERROR the last one\n"
    assert read(text)[-1]["message"] == "the last one"
