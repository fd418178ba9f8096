import pytest

from lazarus_tasks.web import proxy


@pytest.mark.parametrize(
    ("url", "authority"),
    [
        ("https://Ops.Example:443/lazarus/", "ops.example"),
        ("https://ops.example:8443", "ops.example:8443"),
        ("http://[::1]:80", "[::1]"),
    ],
)
def test_the_public_address_is_read_as_a_browser_writes_it(url, authority):
    assert proxy.public(url).authority == authority


@pytest.mark.parametrize(
    ("prefix", "path", "inner"),
    [
        ("/lazarus/", "/lazarus/api/status", "/api/status"),
        ("/lazarus", "/lazarus", ""),
        ("/lazarus", "/api/status", None),
        ("/sta", "/static/main.js", None),
        ("/api", "/api/status", None),
        ("/", "/", None),
    ],
)
def test_only_a_whole_prefix_that_is_no_route_is_taken_off(prefix, path, inner):
    assert proxy.without_prefix(path, f"https://ops.example{prefix}", {"api", "static"}) == inner
