"""Throwaway processes and servers, on loopback ports that the system chooses."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support import ROOT, eventually
from tests.systems import free_port, is_listening, need


@contextmanager
def running(*command, **options):
    """A process that ends with the block, and its children with it."""
    options = {"cwd": ROOT, "start_new_session": True, "text": True} | options
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def running_python(*arguments, **options):
    return running(sys.executable, *arguments, **options)


@contextmanager
def redis(folder):
    """Gives the server's address."""
    program = need(shutil.which("redis-server"), "needs Redis: apt-get install redis-server")
    port = free_port()
    options = ("--bind", "127.0.0.1", "--port", port, "--save", "")
    with running(program, *options, cwd=folder, stdout=subprocess.DEVNULL):
        eventually(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}"
