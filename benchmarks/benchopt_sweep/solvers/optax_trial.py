"""benchopt's solver: one Optax trial, in compiled stretches that an optimizer's trials share."""

from functools import partial
from typing import ClassVar

import jax
import numpy as np
from benchopt import BaseSolver
from benchopt.stopping_criterion import NoCriterion

from benchmarks import peers

jax.config.update("jax_enable_x64", True)

TRIALS = 16
STEPS = 2000
STRETCH = 100  # steps between two callbacks


@partial(jax.jit, static_argnums=0)
def advance(build, settings, x, y, carry):
    optimizer = build(**settings)
    return jax.lax.fori_loop(0, STRETCH, lambda _, c: peers.step(optimizer, x, y, *c), carry)


class Solver(BaseSolver):
    name = "optax"
    parameters: ClassVar = {"optimizer": list(peers.OPTIMIZERS), "trial": list(range(TRIALS))}
    # A trial has converged only if it holds to the end, so none but a diverged one stops early.
    stopping_criterion = NoCriterion(strategy="callback")

    def set_objective(self, x, y):
        build, settings = peers.grid(self.optimizer, TRIALS)
        settings = {keyword: float(values[self.trial]) for keyword, values in settings.items()}
        start = jax.numpy.zeros(x.shape[1], x.dtype)
        self.first = start, build(**settings).init(start)
        self.advance = partial(advance, build, settings, *peers.place(x, y))

    def get_next(self, stretches):
        return stretches + 1

    def run(self, callback):
        self.carry, done = self.first, 0
        while callback() and done < STEPS:
            self.carry, done = jax.block_until_ready(self.advance(self.carry)), done + STRETCH

    def get_result(self):
        return {"weights": np.asarray(self.carry[0])}
