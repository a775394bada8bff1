"""`jaxreg diff`, as a build meets it: by its exit code."""

import json
import subprocess
import sys

import pytest

from tests.results import made_up


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    root = tmp_path_factory.mktemp("diff")
    for name, seconds in (("old", 0.010), ("again", 0.011), ("slow", 0.030)):
        results = made_up.converged(made_up.HOSTILE[3], seconds), made_up.direct()
        made_up.save(root / name, made_up.comparison(*results))
    command = [sys.executable, "-m", "jaxreg", "diff"]
    return lambda *given: subprocess.run(
        [*command, *given], cwd=root, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["again"], 0, "No regression"),
        (["slow"], 1, "10.0 ms → 30.0 ms"),
        (["slow", "--slowdown", "4"], 0, "No regression"),
        (["slow", "--slowdown", "0.2"], 2, "at least 1"),
        (["nowhere"], 2, "No results at"),
    ],
)
def test_the_exit_code_tells_a_regression_from_an_error(diff, arguments, code, words):
    done = diff("old", *arguments)
    assert done.returncode == code
    assert words in done.stdout + done.stderr
    assert "\x1b" not in done.stdout
    assert "Traceback" not in done.stderr


def test_json_is_one_document_and_keeps_the_exit_code(diff):
    done = diff("old", "slow", "--json")
    document = json.loads(done.stdout)
    assert (done.returncode, document["regressed"]) == (1, True)
    assert document["changes"][0]["measure"] == "seconds"
