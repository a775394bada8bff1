"""Split saved results into runs: the parts within which times may be compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxreg.results import Comparison, Study, load


@dataclass(frozen=True)
class Run:
    """The results that one folder holds from one machine."""

    folder: Path
    study: Study
    label: str  # such as "Run 2"; empty if the report has only one run
    everyone: Sequence[str]  # the optimizers of all the report's runs

    @property
    def title(self) -> str:
        """The study's name, or its case's if it has only one."""
        cases = self.study.comparisons
        return cases[0].case.name if len(cases) == 1 else self.study.name

    def name(self, what: str, comparison: Comparison | None = None) -> str:
        """Return a unique name, safe as a file name and an anchor, for a part of this run."""
        parts = [self.label, what]
        cases = self.study.comparisons
        if comparison is not None and len(cases) > 1:
            number = next(n for n, case in enumerate(cases, 1) if case is comparison)
            parts.insert(1, f"{number:02} {comparison.case.name[:48]}")
        return re.sub("[^a-z0-9]+", "-", " ".join(parts).lower()).strip("-")


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """Load each folder once, and give each machine in it a run of its own."""
    parts = []
    for folder in {Path(folder).resolve(): Path(folder) for folder in folders}.values():
        study = load(folder)
        machines: dict[str, list[Comparison]] = {}
        for comparison in study.comparisons:
            machines.setdefault(comparison.environment.machine, []).append(comparison)
        groups = list(machines.values()) or [[]]
        parts += [(folder, Study(study.name, group, study.complete)) for group in groups]
    everyone = list(dict.fromkeys(s.optimizer for _, study in parts for s in study.standings))
    return [
        Run(folder, study, f"Run {number}" if len(parts) > 1 else "", everyone)
        for number, (folder, study) in enumerate(parts, 1)
    ]
