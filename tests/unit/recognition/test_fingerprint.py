from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.recognition import masking
from lazarus_tasks.recognition.fingerprint import fingerprint, template
from tests.support import event
from tests.unit.recognition.traces import TRACES, trace

FIELDS = ["type", "component", "message", "stackTrace"]
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def of(message="it broke", fields=FIELDS, **more):
    return fingerprint(event(message, **more), fields)


ONE_FAULT = [
    ("order 17 failed after 1.5s", "order 90210 failed after 2m30s"),
    ("request req_8fK2 failed", "request req_QwXzRtyUiOpAsDfGhJkL failed"),
    ("commit 9fceb02d is bad", "commit deadbeef is bad"),
    ("no answer from db-1.example.com:5432", "no answer from cache.internal:6379"),
    ("connect ECONNREFUSED 10.0.0.1:5432", "connect ECONNREFUSED ::1:5432"),
    ("connect ECONNREFUSED 10.0.0.1:5432", "connect ECONNREFUSED db:5432"),
    ("getaddrinfo ENOTFOUND alpha", "getaddrinfo ENOTFOUND beta"),
    ("link fe80::ab:cd is down", "link 00:1a:ff:ee:2b:cc is down"),
    ("cannot open '/data/a.csv'", "cannot open 'C:\\data\\b.csv'"),
    ("fetch https://a.example/x?y=z failed", "fetch http://b.example failed"),
    ("due Mon, 5 Jan 2026 12:00:00 GMT", "due 2026-03-01T09:30:00.123+01:00"),
    ("no mail for ann@example.com", "no mail for bob@example.org"),
    ("login failed for user ann", "login failed for user bob"),
    ('login failed for user "ann lee"', "login failed for user 'bob'"),
    ("sync failed queue=mail retry=true", "sync failed queue=billing retry=false"),
    ("wrote 12 bytes, off by -3", "wrote 1.5 GiB, off by 3"),
    ("shards [1, 2, 3] lag", "shards [] lag"),
    ("gave up after 1 attempt", "gave up after 3 attempts"),
    ("received 404 bytes", "received 12 bytes"),
    ("Error: 3 rows differ", "Error: 500 rows differ"),
    ("E0105 12:00:00.1 sync failed", "E0106 13:00:00.2 sync failed"),
    ("\x1b[31mError\x1b[0m:  it broke ", "Error: it broke"),
    ("注文 17 は失敗しました", "注文 18 は失敗しました"),
]
TWO_FAULTS = [
    ("HTTP 401", "HTTP 503"),
    ("Request failed with status code 401", "Request failed with status code 503"),
    ("The server returned 401.", "The server returned 503."),
    ("GET /orders/7 401 in 3ms", "GET /orders/7 503 in 3ms"),
    ('"GET /a HTTP/1.1" 401 12', '"GET /a HTTP/1.1" 503 12'),
    ('{"statusCode":401}', '{"statusCode":503}'),
    ("upstream status=401", "upstream status=503"),
    ("401 Client Error for url", "404 Client Error for url"),
    ("open /a: EACCES", "open /a: ENOSPC"),
    ("write failed why=EACCES", "write failed why=ENOSPC"),
    ("write failed reason=timeout", "write failed reason=refused"),
    ("[Errno 13] /a", "[Errno 28] /a"),
    ("exited with code 1", "exited with code 137"),
    ("exit status 1", "exit status 2"),
    ("killed by signal 9", "killed by signal 11"),
    ("failed: 0x80070005", "failed: 0x80070070"),
    ("ORA-00942", "ORA-01031"),
    ("psycopg2.errors.DiskFull", "psycopg2.errors.UniqueViolation"),
    ("S3Exception", "Ec2Exception"),
    ("Cannot find module 'express'", "Cannot find module 'lodash'"),
    ("user not found", "user already exists"),
    ("findByIdAndUserId failed", "getCartByUserId failed"),
    ("注文は失敗しました", "接続は失敗しました"),
    ("import failed\nbad header", "import failed\nbad footer"),
]


@pytest.mark.parametrize("one, other", ONE_FAULT)
def test_variable_parts_do_not_split_a_fault(one, other):
    assert template(one) == template(other)
    assert of(one) == of(other)


@pytest.mark.parametrize("one, other", TWO_FAULTS)
def test_what_needs_another_remedy_stays_apart(one, other):
    assert of(one) != of(other)


@pytest.mark.parametrize("runtime", TRACES)
@pytest.mark.parametrize("field", ["stackTrace", "message"])
def test_a_trace_counts_by_its_own_frames_and_its_causes(runtime, field):
    text = trace(runtime)
    usual = of(**{field: text})
    assert of(**{field: trace(runtime, line=345, id="b81e44d0").replace("\n", "\r\n")}) == usual
    assert of(**{field: text.replace("save", "load")}) != usual
    assert of(**{field: text.replace("space", "inodes")}) != usual


def test_library_frames_and_recursion_do_not_count():
    own, library = "\n at save (/app/a.js:1:1)", "\n at {} (/app/node_modules/x/b.js:1:1)"
    assert of(stackTrace=f"Error: x{library.format('old')}{own}") == of(
        stackTrace=f"Error: x{library.format('new')}{own * 9}"
    )


def test_the_senders_hint_replaces_the_text_unless_it_asks_for_the_default():
    assert of("a", fingerprint=["pay", "1"]) == of("b", fingerprint=["pay", "1"], stackTrace="c")
    assert of(fingerprint=["pay", "1"]) != of(fingerprint=["pay", "2"])
    assert of(fingerprint="pay", component="a") != of(fingerprint="pay", component="b")
    assert of(fingerprint=["{{ default }}"]) == of()
    refined = ["{{default}}", "eu"]
    assert len({of("a"), of("a", fingerprint=refined), of("b", fingerprint=refined)}) == 3


@pytest.mark.parametrize(
    "field, one, other",
    [
        ("type", {"type": "disk_full"}, {"type": "config_error"}),
        ("instance", {"instance": "web-1"}, {"instance": "web-2"}),
        ("severity", {"severity": "WARN"}, {"severity": "ERROR"}),
        ("context.model", {"context": {"model": "a"}}, {"context": {"model": "b"}}),
    ],
)
def test_only_the_configured_fields_count(field, one, other):
    assert of(fields=["message"], **one) == of(fields=["message"], **other)
    assert of(fields=["message", field], **one) != of(fields=[field, "message"], **other)
    assert of(fields=["message", field], **one) == of(fields=[field, "message"], **one)


def snapshot():
    messages = dict.fromkeys(text for pair in ONE_FAULT + TWO_FAULTS for text in pair)
    return [
        *(f"{of(message)} {template(message)}" for message in messages),
        *(f"{of(stackTrace=trace(runtime))} the {runtime} trace" for runtime in TRACES),
        f"{of(fingerprint=['pay', '{{ default }}'])} a hint",
    ]


values = st.one_of(
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.uuids(),
    st.ip_addresses(),
    st.datetimes().map(lambda time: time.isoformat()),
    st.from_regex(r"(/[a-z0-9_]{1,8}){1,4}", fullmatch=True),
)


@seeded
@given(st.sampled_from(["lost {} today", "job={} failed", "no row ({})", "bad '{}' here"]), values)
def test_any_value_gives_the_same_fingerprint(sentence, value):
    assert of(sentence.format(value)) == of(sentence.format(7))


lines = st.sampled_from([line for runtime in TRACES for line in trace(runtime).splitlines()])


@seeded
@given(st.lists(lines | st.text(), max_size=8).map("\n".join))
def test_any_text_has_a_fingerprint_whatever_came_before(text):
    first = of(f"x{text}", stackTrace=text)
    of(f"y{text}", stackTrace=text)
    assert of(f"x{text}", stackTrace=text) == first
    assert len(first) == len("v1:") + 16


@seeded
@given(
    st.lists(
        st.sampled_from([*"/\\:=\"'()[]{} .0a", "user", "to db", "null", "://", "x.py"]),
        max_size=12,
    ).map("".join)
)
def test_a_masking_rule_is_only_skipped_where_it_cannot_match(text):
    for pattern, rule in masking._compiled_rules():
        if rule.marks:
            assert not pattern.search("".join(c for c in text if c not in rule.marks))
            assert set(pattern.sub(rule.replacement, text)) <= {*text, "0", " "}


def test_both_ends_of_a_huge_message_count():
    middle = " filler" * 100_000
    assert len({of(f"{start}{middle} {end}") for start in "xy" for end in "xy"}) == 4


def test_accents_give_one_fingerprint_however_they_are_composed():
    def written(form):
        message, stack = "no user josé7 at café-2", "Error: thé\n    at prépare (/a/crème.js:1:1)"
        return of(normalize(form, message), stack_trace=normalize(form, stack))

    assert written("NFD") == written("NFC")
