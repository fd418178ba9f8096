import pytest

from lazarus_tasks.cli.remote import Remote
from lazarus_tasks.model.base import LazarusError


@pytest.mark.parametrize("answer", [(200, []), (404, None), (404, "not found")])
def test_another_programs_json_is_named_as_such(server, answer):
    server.fail_with(answer)
    with pytest.raises(LazarusError, match="Is it a Lazarus server"):
        Remote(server.url, None, None, {"url": server.url}).call("POST", "/ingest", [])
