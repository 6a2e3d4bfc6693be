"""Times a `parsewatch` command from outside, on Linux."""

import subprocess
import sys
import time

# The process reports its own peak: rusage would count the parent's memory at the fork.
_REPORTING = """
import atexit, sys
from parsewatch.cli import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def peak_megabytes(status):
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def timed(*arguments):
    """Seconds, and the peak of resident memory in MB."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _REPORTING, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return seconds, peak_megabytes(done.stderr)
