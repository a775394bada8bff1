"""Keep the tests out of the user's cache, and run the command line as a user would."""

import os
import subprocess
import sys

import pytest

from jaxreg.cli import main


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXREG_CACHE_DIR", str(shared / "cache"))
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Call the command line in this process and an empty folder; return code, output, errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxreg", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def start(tmp_path):
    """Start Python in an empty folder, with further environment variables."""
    started = []

    def call(*arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield call
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def python(start):
    """Run Python to a successful end; return its output and its errors."""

    def call(*arguments, **environment):
        process = start(*arguments, **environment)
        out, errors = process.communicate(timeout=600)
        assert process.returncode == 0, errors[-3000:]
        return out, errors

    return call
