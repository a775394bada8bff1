"""One device's profile: its records together, what they show, and the file that keeps them."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from jaxreg.errors import ResultsError
from jaxreg.results.crossings import Crossover, crossover
from jaxreg.results.files import write_file
from jaxreg.results.manifest import MANIFEST
from jaxreg.results.model import Environment
from jaxreg.results.profile_sheets import profile_sheets
from jaxreg.results.records import encode, plain
from jaxreg.results.roofline import Ceilings, Floor, Operation, Race, StepCost
from jaxreg.results.store import load
from jaxreg.results.study import Study
from jaxreg.results.wording import counted, figure, one_line

if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

PROFILE_FILES = {device: f"profile-{device}.json" for device in ("cpu", "gpu")}


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, in their order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Where the time goes on one device. `results` and `races` are by rising size."""

    version: Literal[1] = 1
    environment: Environment  # its dtype is that of the races
    budget: int  # of steps in a race
    trials: int
    ceilings: Ceilings
    results: list[StepCost]
    races: list[Race]
    floors: list[Floor]
    operations: list[Operation] = []
    trace: str | None = None  # the folder of the profiler's files
    notes: list[str] = []

    @property
    def crossovers(self) -> list[Crossover]:
        """For each optimizer, the size at which it overtakes the direct solve."""
        return [crossover(races) for races in grouped(self.races, lambda r: r.optimizer).values()]

    @property
    def verdict(self) -> str:
        """What bounds the largest problem, and where optimizers overtake the direct solve."""
        sentences = [each.sentence for each in self.crossovers]
        own = [cost for cost in self.results if cost.dtype == self.environment.dtype]
        if cost := next((cost for cost in own if cost.size == own[-1].size), None):
            sentences[:0] = [
                f"At {cost.size} in {cost.dtype}, a step of {one_line(cost.optimizer)} reaches "
                f"{figure(100 * self.ceilings.fraction(cost), 2)}% of the ceiling that "
                f"{self.ceilings.bound(cost)} sets."
            ]
        return " ".join(sentences)

    @property
    def warnings(self) -> list[str]:
        """The notes, and a warning if a step beat a ceiling."""
        above = sum(self.ceilings.fraction(cost) > 1 for cost in self.results)
        doubt = (
            f"{counted(above, 'result')} above the roofline: a ceiling was measured too low. "
            "Profile again on an idle machine before quoting any fraction."
        )
        return [*self.notes, doubt] if above else self.notes

    def records(self) -> list[dict[str, Any]]:
        """Return each step's measurements with the rates and the fraction that follow from them."""
        ceilings = self.ceilings
        return [
            msgspec.structs.asdict(cost)
            | {
                "bytes_per_second": cost.bytes_per_step / cost.step_seconds,
                "flops_per_second": cost.flops_per_step / cost.step_seconds,
                "ceiling_bytes_per_second": ceilings.bandwidth(cost.working_set_bytes),
                "roofline_fraction": ceilings.fraction(cost),
                "bound": ceilings.bound(cost),
            }
            for cost in self.results
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `jaxreg profile --json` prints."""
        peaks = {
            "bytes_per_second": self.ceilings.bandwidths[-1].bytes_per_second,
            "flops_per_second": self.ceilings.matrix_rates[self.environment.dtype],
        }
        derived = {
            "ceilings": peaks | plain(self.ceilings),
            "results": self.records(),
            "crossovers": self.crossovers,
            "notes": self.warnings,
            "verdict": self.verdict,
        }
        return plain(plain(self) | derived)

    def to_frame(self) -> "pd.DataFrame":
        """Return one row for each size, dtype and optimizer."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def save(self, folder: str | Path) -> Path:
        """Write it into a results folder, in place of an earlier one from its kind of device."""
        return write_file(folder, PROFILE_FILES[self.environment.device], encode(self))

    def __repr__(self) -> str:
        parts = [sheet.to_text(title, "") for _, title, sheet in profile_sheets(self)]
        return "\n".join([*parts, *self.warnings, self.verdict])

    def _repr_html_(self) -> str:
        summary = "\n".join([*self.warnings, self.verdict])
        return "".join(
            sheet.to_html(title, "" if place else summary)
            for place, (_, title, sheet) in enumerate(profile_sheets(self))
        )


def load_folder(folder: str | Path) -> tuple[Study | None, list[Profile]]:
    """Return a folder's study and its profiles. It may lack either, but not both."""
    profiles = load_profiles(folder)
    return None if profiles and not (Path(folder) / MANIFEST).exists() else load(folder), profiles


def load_profiles(folder: str | Path) -> list[Profile]:
    """Return the profiles in a results folder: none, a CPU's, a GPU's, or both."""
    profiles = []
    for path in filter(Path.is_file, (Path(folder) / name for name in PROFILE_FILES.values())):
        try:
            profiles.append(msgspec.json.decode(path.read_bytes(), type=Profile))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ResultsError(
                f"{path} is damaged, or is from a newer jaxreg ({error}). "
                "Upgrade jaxreg, or move the file away and run `jaxreg profile` again."
            ) from None
    return profiles
