"""Run commands as whole processes, and take their time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small parent stands between it and pytest.
_REPORT_PEAK = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr); sys.exit(code)"
)
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class Finished(NamedTuple):
    seconds: float
    stdout: str
    stderr: str

    @property
    def document(self):
        return json.loads(self.stdout)


def python(*arguments, **environment):
    """Run this interpreter to a successful end, with these extra environment variables."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return Finished(seconds, done.stdout, done.stderr)


def command(*arguments, **environment):
    return python("-m", "jaxreg", *arguments, **environment)


def cold(*arguments):
    """Run a jaxreg command with no compiled program in its cache."""
    with tempfile.TemporaryDirectory() as cache:
        return command(*arguments, JAXREG_CACHE_DIR=cache)


def compilations(cache, *arguments):
    """Run a jaxreg command on this cache; return it, and how many programs JAX says it compiled."""
    finished = command(*arguments, JAXREG_CACHE_DIR=str(cache), JAX_LOG_COMPILES="1")
    return finished, finished.stderr.count("Finished XLA compilation")


def with_peak_memory(*arguments):
    """Run a jaxreg command; return its JSON, and the most bytes that it ever held.

    The cache is off, so that of two runs neither is spared the compiler's memory.
    """
    jaxreg = sys.executable, "-m", "jaxreg"
    finished = python("-c", _REPORT_PEAK, *jaxreg, *arguments, "--json", JAXREG_CACHE_DIR="")
    return finished.document, int(finished.stderr.split()[-1]) * _PEAK_UNIT
