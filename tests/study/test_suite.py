"""Study files: their grids, and their mistakes."""

import pytest

from jaxreg.errors import JaxregError
from jaxreg.study.suite import read_suite, suite_names


@pytest.fixture
def read(tmp_path):
    def call(text, **overrides):
        (tmp_path / "study.toml").write_text(text)
        return [spec for spec, _ in read_suite(tmp_path / "study.toml", overrides).cases]

    return call


def test_lists_are_grids_and_the_nearest_value_wins(read, tmp_path):
    first, *_, last = cases = read(
        'steps = 50\ntrials = 9\ndtype = ["float64", "float32"]\n'
        "[[problem]]\ncondition = [10, 100]\nbatch_size = [false, 4]\n"
        '[[problem]]\ndata = "a.csv"\ndrop = ["u", "v"]\nsteps = 70\ndtype = "float32"\n',
        trials=3,
    )
    assert len({case.name for case in cases}) == 9
    assert (first.data, first.options.batch_size) == ("synthetic:condition=10", None)
    assert [(c.options.steps, c.options.trials) for c in (first, last)] == [(50, 3), (70, 3)]
    assert (last.data, last.data_options.drop) == (tmp_path / "a.csv", ("u", "v"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("trails = 3\n[[problem]]", "'trails'.*'trials'"),
        ("[[problem]]\n[[problem]]\nconditon = 3", "Problem 2.*'conditon'.*'condition'"),
        ("[[problem]]\nsteps = 'many'", "steps = 'many'"),
        ("[[problem]]\nsteps = []", "'steps' is empty"),
        ("[[problem]]\ndata = 'a.csv'\nrows = 5", "'rows' shapes a built-in"),
        ("[[problem]]\n[[problem]]", "Two cases"),
        ("[[problem]]\ndata = 'line:rows=4'\nrows = 5", "twice"),
        ("[problem]", r"\[\[problem\]\]"),
        ("steps 5", "not TOML"),
        (f"[[problem]]\nseed = {[*range(999)]}\nrows = {[*range(1, 999)]}", "10,000 cases"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(JaxregError, match=words):
        read(text)


@pytest.mark.parametrize("name", suite_names())
def test_every_built_in_case_can_be_posed_and_says_what_it_isolates(name):
    for spec, _ in read_suite(name, {}).cases:
        _, case = spec.prepare()
        assert case.about
        assert case.tolerance < 0.01 or not case.linear
        assert not case.scaled


def test_defaults_apply_only_where_they_mean_something(read):
    built_in, file = read("rows = 50\ntarget = 'y'\n[[problem]]\n[[problem]]\ndata = 'a.csv'")
    assert (built_in.data, built_in.data_options.target) == ("synthetic:rows=50", ())
    assert file.data_options.target == ("y",)


def test_a_default_yields_to_the_case_at_each_point_of_a_grid(read):
    cases = read(
        "rows = [50, 60]\nhuber_delta = 2\n[[problem]]\nloss = ['squared', 'huber']\n"
        "data = ['line:rows=7', 'a.csv', 'old/a.csv']"
    )
    assert [case.options.huber_delta for case in cases] == [None] * 3 + [2] * 3
    assert [case.name.split()[0] for case in cases[:3]] == ["line:rows=7", "a.csv", "old/a.csv"]
    assert cases[0].data == "line:rows=7"


def test_one_tolerance_holds_across_a_grid_of_batch_sizes():
    problem = {"rows": 200, "features": 4, "noise": 1, "batch_size": [4, 64, False]}
    cases = [spec.prepare()[1] for spec, _ in read_suite({"problem": [problem]}, {}).cases]
    alone = read_suite({"problem": [problem | {"batch_size": 4}]}, {}).cases[0][0].prepare()[1]
    assert [case.batch_size for case in cases] == [4, 64, None]
    assert {(case.tolerance, case.batch_family) for case in cases} == {
        (alone.tolerance, "synthetic")
    }
    assert alone.rank_by == "gradients"


def test_a_problem_is_repeated_over_the_seeds_of_its_data():
    study = {
        "rows": 64,
        "ridge": 0.1,
        "problem": [{"data": ["line", "teacher"], "data_seed": [1, 2]}],
    }
    specs = [spec for spec, _ in read_suite(study, {}).cases]
    assert [spec.labels.seed_family for spec in specs] == ["line", "line", "teacher", "teacher"]
    assert len({spec.digest() for spec in specs}) == 4


def test_the_cases_of_a_study_share_one_copy_of_a_users_problem(tmp_path):
    (tmp_path / "my.py").write_text("import jaxreg\ndef make(): return jaxreg.Problem(abs, abs)")
    data = f"{tmp_path / 'my.py'}:make"
    suite = read_suite({"problem": [{"data": data, "seed": [0, 1]}, {"data": data}]}, {})
    assert len({id(spec.stated) for spec, _ in suite.cases}) == 1
