"""A user's `Problem`, or a built-in network, behind the interface that the engine knows."""

import hashlib
import math
import secrets
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxreg.data import require_memory
from jaxreg.errors import ProblemError
from jaxreg.problems import checks
from jaxreg.problems.function import Problem
from jaxreg.problems.interface import FULL_BATCH, LEAST_GAP, Stack, Start, View
from jaxreg.problems.objective import FunctionObjective, TracedLoss
from jaxreg.runtime.devices import Arithmetic, on_cpu, put, replicated
from jaxreg.runtime.programs import Program, code_digest, compile_program, trace_flat
from jaxreg.solvers import Method, Params, Units

_WIDE = Arithmetic()
_KEPT_STARTS = 12
_POWER_STEPS = 12
_NOISY, _LOSS_DIGITS = 1e-2, 1e-6
# Up to this many parameters times rows, a stack of losses is one call: on a CPU, on a GPU.
_STACK, _STACKED_WORK = 32, {True: 1 << 14, False: 1 << 28}
_BELOW_OPTIMUM = 1e-5, 1e-14  # of the optimal loss, which is often typed in, and of the gap's unit


class FunctionProblem:
    """A `Problem` on one device. Making one runs its code, and refuses what cannot be used."""

    cheap_gaps = False

    def __init__(
        self, problem: Problem, arithmetic: Arithmetic, mesh: Mesh, batch_size: int | None = None
    ) -> None:
        self.arithmetic, self.mesh, self.batch_size = arithmetic, mesh, batch_size
        self.optimal_loss = checks.checked_optimum(problem.optimal_loss)
        self.knows_optimum = self.optimal_loss is not None
        self._data, self.n_rows = checks.checked_rows(problem.data, "data")
        self._held_out = checks.checked_rows(problem.held_out, "held_out")[0]
        if batch_size and not self.n_rows:
            raise ProblemError("Batches are drawn from the problem's data, and it has none.")
        if not (callable(problem.loss) and callable(problem.init)):
            raise ProblemError("A problem takes two functions: loss(params, batch) and init(key).")
        self._init = problem.init
        self.template, self.merge = self._initialised((0,))
        self.size = sum(leaf.size for leaf in jax.tree.leaves(self.template))
        other = jax.tree.leaves(self._initialised((1,))[0])
        self.random_start = not all(map(np.array_equal, jax.tree.leaves(self.template), other))
        # JAX's caches keep this function, so it must not hold `self` and its copies of the data.
        loss, merge = problem.loss, self.merge
        self.loss = TracedLoss(
            lambda params, batch: checks.checked_scalar(loss(merge(params), batch))
        )
        self._starts: dict[tuple[int, ...], Start] = {}
        self._programs: dict[tuple[bool, int], Program] = {}
        self.real = self._placed(self._data, arithmetic), mesh
        with checks.blaming("loss"):
            try:
                self._measure_in(_WIDE)
            except TypeError:  # a loss may hold float32 values that float64 cannot mix with
                self._measure_in(arithmetic)
        if on_cpu(mesh):  # a card reports that it is full; a host kills the process
            self._require_room()
        self.first_loss, self.gap_unit = self._checked_loss(self.template), 0.0
        self.gap_unit = self.start((0,)).gap_unit
        if self.has_held_out:
            self._checked_loss(self.template, held_out=True)

    @property
    def has_held_out(self) -> bool:
        return self._held_out is not None

    def data_digest(self) -> str:
        """Hash the data, with enough of the loss and the start to tell two problems apart."""
        rows = _digest((self._data, self._held_out))
        return f"{rows[:16]} {self.size} parameters, first loss {self.first_loss:.4g}"

    def fingerprint(self) -> str:
        """Return text that changes with the loss, its helpers, the start or the data."""
        arrays = _digest((self._data, self._held_out, self.template))
        return repr((self.loss.digest, arrays, self.optimal_loss, self.random_start))

    @property
    def gap_floor(self) -> float:
        """The gap below which rounding decides: that of the parameters, and that of the loss."""
        rounding = self.arithmetic.epsilon**2 + self._precision.epsilon * self._level
        return float(np.clip(100 * rounding, LEAST_GAP, 1e-3))

    def choose_tolerance(self, asked: float | None, *, noisy: bool) -> tuple[float, list[str]]:
        """Return the tolerance, with a note unless it is the one asked or the usual one."""
        supported = float(f"{self.gap_floor:.0e}")
        if asked is not None:
            raised = f"Raised the tolerance to {supported:g}, the finest that rounding allows."
            return max(asked, supported), [raised] * (supported > asked)
        if noisy:
            return _NOISY, [f"With minibatches the tolerance is {_NOISY:g}. --tol sets another."]
        # From a far start, a gap of 1e-8 could leave the loss many times the optimal one.
        wanted = min(FULL_BATCH, _LOSS_DIGITS * self._level or FULL_BATCH)
        chosen = float(f"{max(wanted, supported, 5 * self.arithmetic.epsilon * self._level):.0e}")
        why = "to get the optimal loss to six digits" if chosen < FULL_BATCH else "for rounding"
        return min(chosen, 0.1), [f"The tolerance is {chosen:g}, {why}."] * (chosen != FULL_BATCH)

    @property
    def _level(self) -> float:
        return abs(self.optimal_loss or 0) / self.gap_unit

    def start(self, seed: tuple[int, ...]) -> Start:
        seed = seed if self.random_start else (0,)
        if (start := self._starts.get(seed)) is None:
            params = self.template if seed == (0,) else self._initialised(seed)[0]
            loss, unit = self._checked_loss(params), 1.0
            if self.optimal_loss is not None:
                # From a start that is already optimal, the loss itself is the only unit left.
                unit = float(self._above_optimum(np.array(loss))) or abs(loss) or 1.0
            start = Start(checks.cast(params, self.arithmetic.dtype), unit)
            if len(self._starts) < _KEPT_STARTS:
                self._starts[seed] = start
        return start

    def excess(self, stack: Stack) -> np.ndarray:
        return self._above_optimum(self._losses(stack, held_out=False))

    def held_out_losses(self, stack: Stack) -> np.ndarray | None:
        return self._losses(stack, held_out=True) if self.has_held_out else None

    def distance(self, params: Params) -> None:
        return None

    def search_view(self, method: Method) -> View:
        gradient, work_bytes = self._first_gradient
        epsilon = np.finfo(self.arithmetic.accumulator).eps / (1 if self.arithmetic.wide else 16)
        rounding = jax.tree.map(lambda g: np.full(g.shape, epsilon * _size(g)), gradient)
        gauge = None if self.arithmetic.wide and not self.batch_size else self._gauges[False]
        return View(self.real[0], gauge, self.mesh, False, rounding, math.inf, work_bytes)

    @cached_property
    def units(self) -> Units:
        """Find the largest curvature at the start, by power iteration on changes of gradient."""
        start, first = self.template, self._first_gradient[0]
        reach = self._precision.epsilon ** (1 / 3) * (_size(start) or 1.0)
        direction, curvature = first, 0.0
        for _ in range(_POWER_STEPS * bool(_size(first))):
            scale = reach / (_size(direction) or 1.0)
            moved = self._gradient(jax.tree.map(lambda p, d, s=scale: p + s * d, start, direction))
            direction = jax.tree.map(np.subtract, moved, first)
            curvature = _size(direction) / reach
        curvature = curvature if 0 < curvature < math.inf else 1.0
        # Parameters that start near zero have at least this far to go.
        least_way = math.sqrt(2 * self.gap_unit / curvature / self.size)
        return Units(1 / curvature, max(_size(start), least_way))

    @cached_property
    def _first_gradient(self) -> tuple[Params, int]:
        """Return the gradient at the start, and the memory that one over all rows needs."""
        gradient = self._gradient(self.template)
        if not math.isfinite(_size(gradient)):
            raise ProblemError("The gradient of the problem's loss is not finite at the start.")
        if not _size(gradient) and self.knows_optimum and self.first_loss > self.optimal_loss:  # type: ignore[operator]
            raise ProblemError(
                "The gradient is 0 at the start, which is not the optimum, so no optimizer can "
                "move. Let init draw small random parameters."
            )
        return gradient, self._work_bytes

    @cached_property
    def _work_bytes(self) -> int:
        plan: Any = self._gradient_program.compiled.memory_analysis()
        return int(plan.temp_size_in_bytes)

    def _require_room(self) -> None:
        """Refuse a loss whose intermediate values would not fit, before it is first run."""
        advice = "Use a smaller model, or fewer rows."
        require_memory(self._work_bytes, "The gradient of the loss on all of its data", advice)
        if self.batch_size and self.batch_size > self.n_rows:
            whole = self._work_bytes + sum(a.nbytes for a in jax.tree.leaves(self._data))
            what, advice = f"A batch of {self.batch_size:,} rows", "Use a smaller --batch-size."
            require_memory(whole * self.batch_size / self.n_rows, what, advice)

    @cached_property
    def _gradient_program(self) -> Program:
        def gradient(objective: FunctionObjective, params: Params) -> Params:
            return objective.value_and_gradient(params)[1]

        return self._compile(gradient, self._gauges[False], self.template)

    def _gradient(self, params: Params) -> Params:
        leaves = self._gradient_program(self._gauges[False], params)
        return jax.tree.unflatten(jax.tree.structure(params), map(np.asarray, leaves))

    def _initialised(self, seed: tuple[int, ...]) -> tuple[Params, Any]:
        number = int(np.random.SeedSequence(seed).generate_state(1)[0])
        # On the CPU and in float64, so that every device and dtype has the same start.
        cpu = jax.local_devices(backend="cpu")[0]
        with checks.blaming("init"), _WIDE.scope(), jax.default_device(cpu):
            return checks.split_params(self._init(jax.random.key(number)))

    def _placed(self, data: Any, arithmetic: Arithmetic) -> FunctionObjective:
        level = np.asarray(self.optimal_loss or 0.0, arithmetic.dtype)
        arrays: Any = checks.cast(data, arithmetic.dtype), level
        if not arithmetic.wide:
            with arithmetic.scope():  # 64-bit labels would not fit a 32-bit program
                arrays = jax.tree.map(
                    lambda a: a.astype(jax.dtypes.canonicalize_dtype(a.dtype)), arrays
                )
        return FunctionObjective(*put(arrays, replicated(self.mesh)), self.loss)  # type: ignore[call-arg]

    def _measure_in(self, precision: Arithmetic) -> None:
        """Set up the losses on all rows and on the held-out ones, and trace every use."""
        self._precision, same = precision, precision == self.arithmetic
        self._gauges = {False: self.real[0] if same else self._placed(self._data, precision)}
        if self.has_held_out:
            self._gauges[True] = self._placed(self._held_out, precision)
        self.loss.digest = self._code_digest()

    def _code_digest(self) -> str:
        """Trace the loss in each way that it is used, as it may branch on shapes and dtypes."""

        def uses(real: FunctionObjective, gauges: Any, params: Params, wide: Params) -> Any:
            with self.arithmetic.scope():
                rows = real.batch(jnp.zeros(self.batch_size, np.int32)) if self.batch_size else real  # type: ignore[arg-type]
                step = rows.value_and_gradient(params)
            return step, [gauge.value(wide) for gauge in gauges.values()]

        narrow = checks.cast(self.template, self.arithmetic.dtype)
        arguments = self.real[0], self._gauges, narrow, self.template
        with _WIDE.scope():
            code = trace_flat(uses, arguments, self.mesh, self.arithmetic, True).lower()
        return code_digest(code) or secrets.token_hex()

    def _compile(self, function: Any, *arguments: Any) -> Program:
        with checks.blaming("loss"):
            return compile_program(
                function, arguments, mesh=self.mesh, arithmetic=_WIDE, identity=function.__name__
            )

    def _losses(self, stack: Stack, *, held_out: bool) -> np.ndarray:
        def losses(gauge: FunctionObjective, stack: Stack) -> jax.Array:
            return jax.lax.map(gauge.value, stack) if cpu else jax.vmap(gauge.value)(stack)

        gauge, count = self._gauges[held_out], len(jax.tree.leaves(stack)[0])
        cpu = on_cpu(self.mesh)
        width = _STACK if self.size * max(self.n_rows, 1) <= _STACKED_WORK[cpu] else 1
        found = []
        for first in range(0, count, width):
            chosen = np.minimum(np.arange(first, first + width), count - 1)
            part = jax.tree.map(lambda a, chosen=chosen: np.asarray(a[chosen], np.float64), stack)
            if (held_out, width) not in self._programs:
                self._programs[held_out, width] = self._compile(losses, gauge, part)
            with checks.blaming("loss"):
                found.append(np.asarray(self._programs[held_out, width](gauge, part)[0], float))
        return np.concatenate(found)[:count]

    def _checked_loss(self, params: Params, *, held_out: bool = False) -> float:
        loss = float(self._losses(jax.tree.map(lambda a: a[None], params), held_out=held_out)[0])
        if not math.isfinite(loss):
            rows = "held_out" if held_out else "data"
            raise ProblemError(f"The problem's loss is {loss} at the start. Check init and {rows}.")
        return loss

    def _above_optimum(self, losses: np.ndarray) -> np.ndarray:
        if self.optimal_loss is None:
            return losses
        slack = _BELOW_OPTIMUM[0] * abs(self.optimal_loss) + _BELOW_OPTIMUM[1] * self.gap_unit
        # A run that has overflowed says nothing about the optimum.
        losses = np.where(np.isneginf(losses), np.nan, losses)
        if (least := np.fmin.reduce(losses, axis=None)) < self.optimal_loss - slack:
            raise ProblemError(
                f"The loss reached {least:.10g}, below the stated optimal_loss of "
                f"{self.optimal_loss:.10g}. Correct that, or leave it out to rank by the loss."
            )
        return np.maximum(losses - self.optimal_loss, 0)


def _size(tree: Any) -> float:
    """Return the root mean square of all entries."""
    leaves = jax.tree.leaves(tree)
    with np.errstate(over="ignore"):
        squares = sum(float(np.sum(np.square(leaf))) for leaf in leaves)
    return math.sqrt(squares / max(sum(leaf.size for leaf in leaves), 1))


def _digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(repr((leaf.shape, leaf.dtype.name)).encode())
        digest.update(np.ascontiguousarray(leaf).data)
    return digest.hexdigest()
