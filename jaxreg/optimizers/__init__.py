"""The optimizers under test: how each is built, and which of its settings are tuned."""

from jaxreg.optimizers.catalogue import CATALOGUE, DEFAULT_NAMES
from jaxreg.optimizers.conjugate_gradient import CONJUGATE_GRADIENT, ConjugateGradientState
from jaxreg.optimizers.method import Method
from jaxreg.optimizers.ranges import LogRange, NearOne, Range, Units
from jaxreg.optimizers.recipe import DECAY, Recipe, Values, recipe_for
from jaxreg.optimizers.selection import select

__all__ = [
    "CATALOGUE",
    "CONJUGATE_GRADIENT",
    "DECAY",
    "DEFAULT_NAMES",
    "ConjugateGradientState",
    "LogRange",
    "Method",
    "NearOne",
    "Range",
    "Recipe",
    "Units",
    "Values",
    "recipe_for",
    "select",
]
