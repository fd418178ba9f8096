import pytest

from lazarus_tasks.watch.absent_hosts import MANY, problems
from tests.support import settings_from


def parts(names):
    return {f"host {name}" for name in names}


@pytest.mark.parametrize(
    ("ran", "here", "told", "server", "paged"),
    [
        ("abcd", "abcd", "", True, set()),
        ("abc", "abc", "", True, set()),
        ("abcd", "abc", "", True, {"host d"}),
        ("abcd", "ab", "", True, {"host c", "host d"}),
        ("abcd", "a", "", True, {MANY}),
        ("abcd", "a", "cd", True, {"host b"}),
        ("abcd", "", "", False, set()),
    ],
)
def test_hosts_that_go_together_are_one_page(tmp_path, ran, here, told, server, paged):
    hosts = {name: {"token": name * 16} for name in "abcd"}
    settings = settings_from(tmp_path, {"hosts": hosts, "decision": {"wideAfter": 3}})
    alive = parts(here) | ({"server"} if server else set())
    found = problems(settings, parts(ran), alive, parts(told))
    assert {part for part, why in found.items() if why} == paged
    # No all-clear for a host that is not back.
    assert {part for part, why in found.items() if why is None} - {MANY} == parts(here)
