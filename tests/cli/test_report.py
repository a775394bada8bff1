"""`jaxreg report`, as a user meets it."""

import json
import subprocess
import sys

from tests.results import made_up

# Any import of JAX fails, as it would on a machine without it.
WITHOUT_JAX = "import sys; sys.modules['jax'] = None; from jaxreg.cli import main; main()"


def report(*arguments, cwd):
    command = [sys.executable, "-c", WITHOUT_JAX, "report", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_one_folder_is_reported_in_place_without_jax(tmp_path):
    made_up.save(tmp_path / "a", made_up.comparison(made_up.converged("adam")))
    done = report("a", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "report.html" in done.stdout
    assert "adam converged" in (tmp_path / "a/report.html").read_text()


def test_several_folders_are_joined_in_a_new_one(tmp_path):
    for name in "ab":
        made_up.save(tmp_path / name, made_up.comparison(made_up.direct()), name=name)
    document = json.loads(report("a", "b", "--json", cwd=tmp_path).stdout)
    assert [study["name"] for study in document["studies"]] == ["a", "b"]
    assert (tmp_path / document["report"]) == tmp_path / "jaxreg-report/report.html"


def test_a_missing_folder_is_one_message_and_leaves_nothing(tmp_path):
    done = report("nowhere", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: No results at nowhere")
    assert not list(tmp_path.iterdir())
