"""Starting the outside programs that report to Lazarus."""

import subprocess
from contextlib import contextmanager

import psutil


@contextmanager
def running(command, **options):
    process = psutil.Popen([str(part) for part in command], text=True, **options)
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [process, *process.children(recursive=True)]:
                    member.kill()


def talking(command, **options):
    return running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
