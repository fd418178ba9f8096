import gc
import os
import signal

import pytest
from xdist.scheduler import LoadScopeScheduling

from tests import shipped

# The longest start first, so that no worker is left to finish one alone. The files of a folder
# that is named here share one `lazarus up` or one guest, and so stay on one worker.
LONGEST = (
    "tests/platforms/on_guest/",
    "tests/drills/test_fault_drill.py",
    "tests/drills/examples/test_examples.py",
    "tests/integrations/hosts/",
    "tests/integrations/console/",
    "tests/integrations/opencode/test_pipeline.py",
    "tests/integrations/senders/",
    "tests/system/operate/",
    "tests/system/web/",
    "tests/system/stages/outages/",
    "tests/system/stages/test_wide.py",
    "tests/system/faults/",
    "tests/system/stages/test_up.py",
    "tests/system/stages/test_approvals.py",
)


def pytest_configure():
    # After a shell's `&` Ctrl-C is ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # As the command does. Python's own threshold is 700.
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def _shipped_files_are_read_once():
    with pytest.MonkeyPatch.context() as patch:
        shipped.remember(patch)
        yield


def _unit(test):
    return next(filter(test.startswith, LONGEST), test.partition("::")[0])


class _Units(LoadScopeScheduling):
    _split_scope = staticmethod(_unit)


def pytest_xdist_make_scheduler(config, log):
    return _Units(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import stays to the end, so the garbage collector need never search it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    ranks = {unit: rank for rank, unit in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(_unit(item.nodeid), len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip((yield))


def _no_skip(report):
    """CI installs every outside program, so there a skip means that something went untested."""
    if report.skipped and os.environ.get("LAZARUS_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
