"""A Lazarus with 200 targets and 100 outages, whose public address is a proxy's."""

import pytest

from bench.crowd import crowd
from tests.support import free_port

HOST_TOKEN = "the-token-of-one-rack"
PUBLIC_PORT = free_port()
PUBLIC = f"https://ops.test:{PUBLIC_PORT}/tools/lazarus"


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    sections = {"server": {"publicUrl": PUBLIC}, "hosts": {"rack-1": {"token": HOST_TOKEN}}}
    with crowd(tmp_path_factory.mktemp("crowd"), 200, **sections) as running:
        yield running


def row(scope, name):
    return scope.locator(f'.row:has(b:text-is("{name}"))')


def marks(page):
    return page.get_by_role("list", name="State").locator(".badge")


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))
