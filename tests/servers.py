"""A real Redis by itself, for tests that need no Lazarus around it."""

import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import redis

from lazarus_tasks.launch.provision import find_server
from tests.support import free_port, wait_for


@contextmanager
def redis_server(folder, *options, password=None):
    port = free_port()
    command = [find_server("redis-server"), *options, "--port", str(port), "--bind", "127.0.0.1"]
    client = redis.Redis("127.0.0.1", port, password=password)

    def answers():
        with suppress(redis.ConnectionError):
            return client.ping()

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(answers)
            url = f"redis://127.0.0.1:{port}"
            yield SimpleNamespace(url=url, port=port, client=client, process=process)
        finally:
            client.close()
            process.kill()
