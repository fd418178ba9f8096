import pytest

from lazarus_tasks.healers.processes import launched
from tests.system.healers.support import end, start


@pytest.fixture
def run(tmp_path):
    """Start programs. They, and those that a healer recorded, end with the test."""
    started = []

    def run(argv, **options):
        started.append(start(argv, **({"cwd": tmp_path} | options)))
        return started[-1]

    yield run
    end(started)
    for record in tmp_path.glob("**/targets/*/process*.json"):
        end(launched(record))
