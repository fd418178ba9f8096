import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.recognition.traces import chain, is_prose
from lazarus_tasks.settings.policy import Signature
from tests.support import settings_from
from tests.unit.recognition.traces import TRACES, trace


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return settings_from(tmp_path_factory.mktemp("config"), {"mode": "act"}).signatures


@pytest.fixture(scope="module")
def library(shipped):
    return Library(shipped)


def own(patterns, id="own", **more):
    fields = {"id": id, "name": id, "type": "service_down", "patterns": patterns}
    return Signature.model_validate(fields | more)


def type_of(library, message, stack=None):
    match = library.match(redact(message), redact(stack))
    return match.type if match else "unknown"


def test_every_shipped_signature_has_examples_that_hold(shipped, library):
    assert library.check_examples() == []
    assert [s.id for s in shipped if not (s.examples and s.counter_examples)] == []


def test_every_type_is_covered_but_those_that_lazarus_itself_concludes(shipped):
    uncovered = set(ErrorType) - {signature.type for signature in shipped}
    concluded = {"impossible_state", "contradiction", "cascade_failure", "bad_release"}
    assert uncovered == {"unknown", *concluded}


def test_a_loose_reading_never_heals_by_itself(shipped):
    loose = [signature for signature in shipped if signature.id.endswith("-loose")]
    assert loose
    assert not any(signature.auto_heal_safe for signature in loose)


@pytest.mark.parametrize("runtime", TRACES)
def test_the_root_cause_outranks_its_wrapper(library, runtime):
    assert type_of(library, "request failed", trace(runtime)) == "disk_full"
    assert type_of(library, trace(runtime).replace("\n", "\r\n")) == "disk_full"


@pytest.mark.parametrize(
    "message, stack, expected",
    [
        # Depth counts before confidence.
        ("Out of memory?", "Caused by: java.nio.file.AccessDeniedException", "permission_denied"),
        ("OutOfMemoryException: a ---> IOException: Access is denied", None, "permission_denied"),
        # A symptom yields to the wrapper that says whose it is.
        ("MongoNetworkError", "Caused by: getaddrinfo ENOTFOUND db", "mongo_unreachable"),
        ("Task a.b[1] raised unexpected: MemoryError()", None, "memory_exhausted"),
        # The reporter of a refusal is not the one who is down.
        ("connect ECONNREFUSED 127.0.0.1:8080", None, "network_partition"),
        ("Request timed out.", "  at f (/app/node_modules/openai/core.js:1:1)", "model_timeout"),
        ("Request timed out.", "  at f (/app/node_modules/got/core.js:1:1)", "unknown"),
        ("could not receive data from client: Connection reset by peer", None, "unknown"),
        ("ClientAbortException: java.io.IOException: Connection reset by peer", None, "unknown"),
        ("cannot connect to client db: Connection refused", None, "network_partition"),
        # Code is no diagnosis.
        ("x", '  File "a.py", line 1, in f\n    except MemoryError:\nKeyError: 1', "unknown"),
        ("TypeError: x", "    at Object.ENOSPC (/app/errors.js:1:1)", "unknown"),
        ("TypeError: x", "3 | if (e.code === 'ENOSPC') retry()\n    ^\nTypeError: x", "unknown"),
        ("\x1b[31mENOSPC\x1b[0m", None, "disk_full"),
        ("cannot write token: no space left on device", None, "disk_full"),
        pytest.param("é " * 500_000 + "ENOSPC", None, "disk_full", id="huge"),
        pytest.param(
            "x",
            "\tat a.b(A.java:1)\n" * 9000 + "Caused by: ENOSPC\n" + "\tat c.d(C.java:1)\n" * 9000,
            "disk_full",
            id="deep",
        ),
    ],
)
def test_readings(library, message, stack, expected):
    assert type_of(library, message, stack) == expected


def test_a_match_says_why_and_how_sure(library):
    match = library.match("write /a: No space left on device")
    assert (match.signature, match.evidence) == ("disk-full", "No space left on device")
    assert match.confidence == library.get("disk-full").confidence
    assert library.match("ENOSPC or ENOMEM").confidence < match.confidence


def test_a_users_signature_wins_a_tie_among_a_thousand(shipped):
    many = [own(f"widget {n} .* broke", id=f"w{n}") for n in range(1000)]
    library = Library([own("ENOSPC.*/scratch"), *many, *shipped])
    assert library.match("ENOSPC: write /scratch/a").signature == "own"
    assert library.match("ENOSPC: write /data/a").signature == "disk-full"
    assert library.match("Widget 999 just broke").signature == "w999"
    assert library.check_examples() == []


def test_a_users_pattern_may_name_a_frame_but_the_words_come_first(shipped):
    library = Library([own(r"Pool\.acquire"), *shipped])
    stack = "  at Pool.acquire (/app/pool.js:1:1)"
    assert library.match("stuck", stack).signature == "own"
    assert library.match("ENOSPC", stack).signature == "disk-full"


def test_ignore():
    library = Library([], ["^client hung up$", "healthz"])
    assert library.ignores("Client hung up", None)
    assert library.ignores("x", "at get (/app/healthz.js:1:1)")
    assert not library.ignores("client hung up twice", None)
    assert not Library([]).ignores("anything", None)
    assert library.match("anything", None) is None


@pytest.mark.parametrize(
    "signatures, mistake",
    [
        ([own("a", examples="b")], "does not recognise its example 'b'"),
        ([own("a", unless="b", examples="a b")], "does not recognise its example 'a b'"),
        ([own("token=abc", examples="token=abc")], "does not recognise its example 'token=[RED"),
        ([own("a", counterExamples="a")], "recognises its counter-example 'a'"),
        ([own("a", "first", type="disk_full"), own("a", examples="a")], "loses its example 'a' to"),
        ([own("a|")], "has a pattern that matches empty text"),
        ([own("a"), own("b")], "is the id of several"),
    ],
)
def test_mistakes_in_signatures_are_named(signatures, mistake):
    [(id, found)] = Library(signatures).check_examples()
    assert id == "own"
    assert found.startswith(mistake)


PIECES = [
    *(
        "word",
        "Error: ",
        " ",
        "\t",
        "\n",
        "\u2028",
        "\x1b[31m",
        ":",
        "1",
        "^",
        "...",
        "(",
        ")",
        "@",
    ),
    *("at ", 'File "a.py", line 1', "a.js:1:2", "main.go:3", "goroutine 1 [running]:", "From "),
    *("Caused by:", " ---> ", "Traceback (most recent call last):", "Node.js v20.1.0", "During "),
    "The above exception was the direct cause of the following exception:",
]


@settings(derandomize=True, deadline=None, max_examples=2000)
@given(st.lists(st.sampled_from(PIECES), max_size=4).map("".join))
def test_the_short_cut_for_prose_agrees_with_the_reader_of_traces(text):
    if is_prose(text):
        assert [(link.lines, link.frames) for link in chain(text)] == [([text], [])]


def test_every_shipped_signature_would_be_valid_as_a_users_own(shipped):
    for signature in shipped:
        Signature.model_validate(signature.model_dump())


def test_a_users_signature_keeps_its_errors_from_the_newer_ones(shipped):
    library = Library([own("Unable to acquire JDBC", confidence=0.5), *shipped])
    cause = "Caused by: Connection is not available, request timed out after 30000ms"
    assert library.match("Unable to acquire JDBC Connection", cause).signature == "own"
    assert library.match("The query failed", cause).type == "pool_exhausted"


@pytest.mark.parametrize("defaults", [1, 2])
def test_more_errors_of_an_older_type_heal_only_with_the_newer_defaults(tmp_path, defaults):
    library = Library(settings_from(tmp_path, {"defaults": defaults}).signatures)

    def heals(message):
        return library.get(library.match(message).signature).auto_heal_safe

    assert heals("MySQL server has gone away") is (defaults == 2)
    assert heals("could not connect to server: Connection refused")
