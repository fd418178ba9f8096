import os
import tempfile
from pathlib import Path

import pytest

from tests.platforms.cluster import Cluster
from tests.platforms.guest import Guest
from tests.platforms.kubelet import Kubelet


@pytest.fixture(scope="session")
def booted():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, Guest(Path(folder)) as guest:
        yield guest


@pytest.fixture
def guest(booted, monkeypatch):
    """Lazarus finds the guest's managers as it would find those of its own machine."""
    monkeypatch.setenv("PATH", f"{booted.programs('root')}:{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_HOST", booted.docker_host)
    return booted


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("cluster")) as cluster,
        Kubelet(cluster) as cluster.kubelet,
    ):
        yield cluster
