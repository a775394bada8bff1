"""The pytest plugin of `make gpu-check`, for a machine on which nothing may be installed."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest


class Rounds:
    """As much of pytest-benchmark's fixture as `race` uses."""

    def __init__(self):
        self.extra_info = {}

    def pedantic(self, target, *, setup, rounds):
        for _ in range(rounds):
            setup()
            answer = target()
        return answer


@pytest.fixture
def benchmark(record_property):
    rounds = Rounds()
    yield rounds
    for name, value in rounds.extra_info.items():
        record_property(name, value)


def pytest_sessionstart():
    """Without a card, fail: a run in which every check is skipped would pass."""
    from tests.gpu.card import absence

    if reason := absence():
        pytest.exit(f"{reason} `make gpu-check REHEARSE=1` runs the checks on the CPU.", 2)


@pytest.fixture(scope="session", autouse=True)
def _checkout(tmp_path_factory):
    """Give a checkout that is not installed its version, and keep off the user's cache."""
    folder = tmp_path_factory.mktemp("checkout")
    if not any(metadata.distributions(name="jaxreg")):
        project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
        (folder / "jaxreg.egg-info").write_text(f"Version: {project['project']['version']}\n")
        sys.path.append(str(folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXREG_CACHE_DIR", str(folder))
        yield
