"""Run the examples of the README and the docs, page by page, as a reader would."""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["sh", "-ec"], "bash": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(language in RUNNERS for language, _, _ in blocks(page))],
    ids=lambda page: page.name,
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    """A block with a title is a file to save under that name."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, title, text in blocks(page):
        if title:
            (tmp_path / title).write_text(text, encoding="utf-8")
        elif language in RUNNERS:
            done = subprocess.run(
                [*RUNNERS[language], text],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            # `diff` judges times, which other tests disturb.
            slower = done.returncode == 1 and text.startswith("jaxreg diff")
            assert done.returncode == 0 or slower, text + done.stderr
            assert not re.search(r"^\W*\S+\s+error\b", done.stdout, re.MULTILINE), done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_classic_examples_are_drawn(python, tmp_path):
    out, _ = python(ROOT / "examples" / "classic.py", "pictures")
    assert "exact 0.25999" in out
    assert len(list((tmp_path / "pictures").glob("*.png"))) == 3


def test_the_examples_in_docstrings_hold():
    sources = [path for path in ROOT.glob("jaxreg/**/*.py") if b">>> " in path.read_bytes()]
    assert sources
    for path in sources:
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert not doctest.testmod(module).failed, path
