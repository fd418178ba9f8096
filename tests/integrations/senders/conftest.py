from contextlib import closing

import pytest

from tests.integrations.senders.programs import TOKEN, DotnetBuild
from tests.stack import QUICK, Stack
from tests.system.client.conftest import server  # noqa: F401
from tests.system.client.stand_in import StandIn

TARGETS = {
    "H4ND": {"kind": "browser", "owner": "app"},
    "crawler": {"kind": "browser", "owner": "app"},
    "cart": {"kind": "service", "restart": ["true"]},
    "till": {"kind": "service", "restart": ["true"]},
}


@pytest.fixture(scope="package")
def real_sentry():
    with closing(StandIn()) as stand_in:
        yield stand_in


@pytest.fixture(scope="package")
def stack(tmp_path_factory, real_sentry):
    ingestion = {"forwardToSentry": f"http://real@127.0.0.1:{real_sentry.port}/9"}
    config = {**QUICK, "ingestion": ingestion, "targets": TARGETS}
    with Stack(tmp_path_factory.mktemp("up"), config, env={"LAZARUS_INGEST_TOKEN": TOKEN}) as up:
        yield up


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    return DotnetBuild(tmp_path_factory.mktemp("dotnet"))
