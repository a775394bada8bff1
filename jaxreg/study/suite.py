"""Read a study from TOML, and expand its grids into cases."""

import itertools
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxreg.datasets.builtin import parse_builtin
from jaxreg.errors import JaxregError, LimitError, OptionError
from jaxreg.problems import BUILTINS, Network, Problem
from jaxreg.study.options import DATA_KEYS, KEYS, LINEAR_KEYS, reject_unknown
from jaxreg.study.spec import CaseSpec, Labels
from jaxreg.study.specs import make_spec, names_code

SUITES = Path(__file__).parent / "suites"
MAX_CASES = 10_000
_DATA_SEED = {"data_seed": "seed"}  # a plain seed is that of the search
_GENERATOR_KEYS = sorted(
    {k for kind in BUILTINS.values() for k in kind.__struct_fields__} - {*KEYS} | {*_DATA_SEED}
)
_PROBLEM_KEYS = ("name", "about", "data", "optimizers", *KEYS, *_GENERATOR_KEYS)
_STUDY_KEYS = ("time_limit", "problem", *_PROBLEM_KEYS)
# These take a list as one value; a list of lists is a grid over them.
_LIST_KEYS = ("target", "drop", "keep", "categorical", "missing")


@dataclass(frozen=True)
class Suite:
    """A study's cases, each with the optimizers it names, if any."""

    name: str
    folder: Path
    cases: list[tuple[CaseSpec, Any]]
    time_limit: float | None


def suite_names() -> list[str]:
    return sorted(path.stem for path in SUITES.glob("*.toml"))


def read_suite(study: str | Path | Mapping[str, Any], overrides: dict[str, Any]) -> Suite:
    """Read a file, a built-in suite or a dictionary. `overrides` replace its options everywhere."""
    if isinstance(study, Mapping):
        return _parse(dict(study), Path("study"), overrides)
    path = Path(study).expanduser()
    if not path.is_file():
        if str(study).lower() not in suite_names():
            names = ", ".join(suite_names())
            raise OptionError(f"No study {str(study)!r}. Give a TOML file, or one of: {names}.")
        path = SUITES / f"{str(study).lower()}.toml"
    try:
        return _parse(tomllib.loads(path.read_text(encoding="utf-8-sig")), path, overrides)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OptionError(f"{path} is not TOML in UTF-8: {error}.") from None


def _parse(document: dict[str, Any], path: Path, overrides: dict[str, Any]) -> Suite:
    reject_unknown(document, _STUDY_KEYS, f" in {path.name}")
    name, time_limit = str(document.pop("name", path.stem)), document.pop("time_limit", None)
    problems = document.pop("problem", None)
    if not (problems and isinstance(problems, list) and all(isinstance(p, dict) for p in problems)):
        raise OptionError(f"{path.name} has no problems. Start each with [[problem]].")
    given = {key: value for key, value in overrides.items() if value is not None}
    cases: dict[str, tuple[CaseSpec, Any]] = {}
    made: dict[str, Problem] = {}
    for number, problem in enumerate(problems, 1):
        try:
            expanded = _expand(document, problem | given, path.parent, len(cases), made)
            for spec, optimizers in expanded:
                if spec.name in cases:
                    raise OptionError(f"Two cases are called {spec.name!r}. Give each a name.")
                cases[spec.name] = spec, optimizers
        except JaxregError as error:
            raise type(error)(f"Problem {number} of {path.name}: {error}") from None
    return Suite(name, path.parent, list(cases.values()), time_limit)


def _applies(key: str, point: dict[str, Any]) -> bool:
    """Say whether a study's default means anything for one case, which may set it itself."""
    data = point["data"]
    text = data if isinstance(data, str) else ""
    builtin = parse_builtin(text, BUILTINS)
    if key in _GENERATOR_KEYS:
        stated = {item.partition("=")[0].strip() for item in re.split("[:,]", text.lower())}
        field = _DATA_SEED.get(key, key)
        return field in getattr(builtin, "__struct_fields__", ()) and field not in stated
    if isinstance(data, Problem) or names_code(text) or isinstance(builtin, Network):
        return key not in (*LINEAR_KEYS, *DATA_KEYS)
    if key == "huber_delta":
        return bool(point.get("loss") == "huber")
    return builtin is None or key not in DATA_KEYS


def _expand(
    defaults: dict[str, Any],
    own: dict[str, Any],
    folder: Path,
    count: int,
    made: dict[str, Problem],
) -> list[tuple[CaseSpec, Any]]:
    table, specs = defaults | own, dict[str, CaseSpec]()
    table.setdefault("data", "synthetic")
    reject_unknown(table, _PROBLEM_KEYS)
    name, about = table.pop("name", None), str(table.pop("about", ""))
    optimizers = table.pop("optimizers", None)
    grid = {key: value for key, value in table.items() if _is_grid(key, value)}
    for key in (key for key, values in grid.items() if not values):
        raise OptionError(f"The list for {key!r} is empty. Give it a value, or leave it out.")
    if count + math.prod(map(len, grid.values())) > MAX_CASES:
        raise LimitError(f"Its grid takes the study past {MAX_CASES:,} cases. Split the study.")
    for values in itertools.product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        whole = table | chosen
        point = {key: value for key, value in whole.items() if key in own or _applies(key, whole)}
        varied = {k: v for k, v in chosen.items() if k in point and (k != "data" or name)}
        # TOML has no null, so a grid writes false: batch_size = [false, 32].
        point |= {k: None for k in ("tol", "seeds") if point.get(k) is False}
        generated = {key: point.pop(key) for key in _GENERATOR_KEYS if key in point}
        data = point.pop("data")
        base = str(name or (data if isinstance(data, str | Path) else "problem"))
        spec = make_spec(
            _locate(data, generated, folder), None, {"rank_by": "gradients"} | point, folder, made
        )
        families = (_family(base, varied, key) for key in ("condition", "batch_size", "data_seed"))
        spec.labels = Labels(_label(base, varied), about, *families)
        specs.setdefault(spec.labels.name, spec)  # a grid may vary what does not apply here
    smallest: dict[str, int] = {}
    for spec in specs.values():
        if (family := spec.labels.batch_family) and (size := spec.options.batch_size):
            smallest[family] = min(size, smallest.get(family, size))
    for spec in specs.values():
        spec.smallest_batch = smallest.get(spec.labels.batch_family)
    return [(spec, optimizers) for spec in specs.values()]


def _family(base: str, varied: dict[str, Any], key: str) -> str:
    """Name the cases that differ in this key alone, if a grid varies it."""
    return _label(base, {k: v for k, v in varied.items() if k != key}) if key in varied else ""


def _is_grid(key: str, value: Any) -> bool:
    if not isinstance(value, list):
        return False
    return key not in _LIST_KEYS or any(isinstance(item, list) for item in value)


def _label(base: str, varied: dict[str, Any]) -> str:
    shown = (
        f"{k}={v:g}" if isinstance(v, float) and float(f"{v:g}") == v else f"{k}={v}"
        for k, v in varied.items()
    )
    return " ".join([base, *shown])


def _locate(data: Any, generated: dict[str, Any], folder: Path) -> Any:
    """Return a file, relative to the study's own, or a built-in problem with its keys set."""
    if not isinstance(data, str) or parse_builtin(data, BUILTINS) is None:
        for key in generated:
            raise OptionError(f"{key!r} shapes a built-in problem, but {data!r:.80} is not one.")
        is_file = isinstance(data, Path) or (isinstance(data, str) and not names_code(data))
        return folder / Path(data).expanduser() if is_file else data
    kind, _, own = data.partition(":")
    pairs = [f"{_DATA_SEED.get(key, key)}={generated[key]}" for key in sorted(generated)]
    full = f"{kind}:{','.join([own] * bool(own) + pairs)}" if own or pairs else kind
    parse_builtin(full, BUILTINS)
    return full
