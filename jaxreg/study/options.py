"""The options of one case, checked in one place for the command line, Python and study files."""

import difflib
import re
from dataclasses import fields
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from jaxreg.data import DataOptions
from jaxreg.errors import OptionError

MAX_STEPS = 10_000_000
MAX_BATCH = 1_000_000_000
MAX_TRIALS = 10_000
MAX_SEEDS = 1_000
DEFAULT_TRIALS = 256
# Where trials race to the tolerance and a step takes few multiplications, compiling outweighs them.
CHEAP_TRIALS, CHEAP_STEP = 768, 100_000
DEFAULT_SEEDS = 7  # from six up, the seeds' range is a 95% interval for their median


class Options(Struct, frozen=True, kw_only=True):
    """The problem, budget and hardware of a case. None leaves the choice to jaxreg."""

    loss: Literal["squared", "huber", "logistic"] = "squared"
    huber_delta: Annotated[float, Meta(gt=0, le=1e300)] | None = None
    ridge: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    degree: Annotated[int, Meta(ge=1)] = 1
    intercept: bool | None = None
    scale: bool = True
    start: Literal["zero", "random"] = "zero"
    stream: bool = False
    steps: Annotated[int, Meta(ge=1, le=MAX_STEPS)] = 2000
    tol: Annotated[float, Meta(gt=0, lt=1)] | None = None
    score: Literal["steps", "gap", "held_out"] | None = None
    rank_by: Literal["time", "gradients"] = "time"
    trials: Annotated[int, Meta(ge=1, le=MAX_TRIALS)] | None = None
    schedule: Literal["tuned", "constant", "exponential", "cosine", "linear", "warmup_cosine"] = (
        "tuned"
    )
    batch_size: Annotated[int, Meta(ge=1, le=MAX_BATCH)] | None = None
    seeds: Annotated[int, Meta(ge=1, le=MAX_SEEDS)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    dtype: Literal["float64", "float32", "bfloat16", "tf32"] = "float64"
    device: Literal["cpu", "gpu"] = "cpu"
    shard: bool = False

    def __post_init__(self) -> None:
        if self.dtype == "tf32" and self.device != "gpu":
            raise OptionError("TF32 exists only on a GPU. Add --device gpu, or use float32.")
        if self.huber_delta and self.loss != "huber":
            raise OptionError("--huber-delta belongs to Huber's loss. Add --loss huber.")


LINEAR_KEYS = ("loss", "huber_delta", "ridge", "degree", "intercept", "scale", "start", "stream")
DATA_KEYS = tuple(field.name for field in fields(DataOptions))
KEYS = (*Options.__struct_fields__, *DATA_KEYS)


def reject_unknown(keys: Any, known: tuple[str, ...], where: str = "") -> None:
    """Raise an error that names the first key that is not known."""
    for key in keys:
        if key not in known:
            near = difflib.get_close_matches(key, known, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"Known: {', '.join(known)}."
            raise OptionError(f"Unknown option {key!r}{where}. {hint}")


def parse_options(keywords: dict[str, Any]) -> tuple[Options, DataOptions]:
    """Check keywords, and split them into those of the case and those of the reader."""
    reject_unknown(keywords, KEYS)
    own = {
        key: _plain(value)
        for key, value in keywords.items()
        if key not in DATA_KEYS
        and value is not None
        and (key != "batch_size" or value is not False)
    }
    try:
        options = msgspec.convert(own, Options)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, OptionError):
            raise error.__cause__ from None
        reason, _, key = re.sub("[`$]", "", str(error)).partition(" - at .")
        kind = next(f.type for f in msgspec.structs.fields(Options) if f.name == key)
        choices = re.findall(r"'(\w+)'", str(kind)) if "Literal" in str(kind) else []
        advice = f"Choose from: {', '.join(choices)}" if choices else reason.replace("| null", "")
        raise OptionError(f"Cannot use {key} = {own[key]!r}. {advice}.") from None
    return options, DataOptions.from_keywords(
        **{k: keywords[k] for k in DATA_KEYS if k in keywords}
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    return value.lower().replace("-", "_") if isinstance(value, str) else value
