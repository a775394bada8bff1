"""Compile a function ahead of its first call, or load it without tracing."""

import contextlib
import hashlib
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
import optax
from jax.experimental import serialize_executable
from jax.sharding import Mesh

from jaxreg.runtime import cache as disk
from jaxreg.runtime.devices import Arithmetic, on_cpu, put, replicated, toolchain
from jaxreg.runtime.loops import loop_plan
from jaxreg.timing import Stopwatch

_MOST_LOADED = 400  # each program holds memory mappings, of which a process has a fixed number
_TRACED_SOURCE = ("engine", "problems", "profiling", "runtime", "solvers")
# By default XLA would quietly carry bfloat16 code in float32.
_OPTIONS: dict[str, Any] = {"xla_allow_excess_precision": False}
_HURRIED: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 2,
    "xla_cpu_prefer_vector_width": 512,
}
if jax.__version_info__ < (0, 11):
    _HURRIED["xla_cpu_use_fusion_emitters"] = False  # halves the time; the choice is gone in 0.11
_TIMED: dict[str, Any] = {}
if jax.__version_info__ >= (0, 12):
    # Its newer library for matrix products takes up to three times as long over the direct solve.
    _TIMED["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_REDUCE"
# Devices that have a core each gain nothing by splitting an operation among threads, and JAX 0.10
# fails to compile a native loop in which it has split one.
_A_CORE_EACH: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
if jax.__version_info__ < (0, 12):
    _A_CORE_EACH["xla_cpu_prefer_vector_width"] = 512  # streams of rows read a tenth faster
_RANDOMNESS = ("jax_default_prng_impl", "jax_threefry_partitionable")
_loaded: OrderedDict[str, "Program"] = OrderedDict()
_loaded_lock = threading.Lock()
_spanning_lock = threading.Lock()


class UserCode:
    """Marks an argument that brings a user's loss. XLA then chooses its own library for products,
    as it would for that user: our choice for regressions slows a small network by up to 1.7x."""


@dataclass(frozen=True)
class Program:
    """A compiled function from arrays, in any pytree, to a tuple of arrays.

    It cannot compile again: arguments of another type are an error. Any thread may call it.
    """

    compiled: jax.stages.Compiled
    mesh: Mesh
    trace_seconds: float
    compile_seconds: float
    cached: bool

    def __call__(self, *arguments: Any) -> tuple[jax.Array, ...]:
        # Without this, JAX would cut NumPy's float64 arguments to float32.
        with jax.enable_x64(True):
            return self._start(jax.tree.leaves(arguments))

    def bind(self, *arguments: Any) -> Callable[[], tuple[jax.Array, ...]]:
        """Place the arguments, and return a call that waits for the device and does little else."""
        start, shared = self._start, replicated(self.mesh)
        leaves = [
            a if isinstance(a, jax.Array) else put(a, shared) for a in jax.tree.leaves(arguments)
        ]

        def call() -> tuple[jax.Array, ...]:
            outputs = start(leaves)
            outputs[-1].block_until_ready()  # a program's outputs all come ready together
            return outputs

        return call

    def _start(self, leaves: list[Any]) -> tuple[jax.Array, ...]:
        if self.mesh.devices.size == 1:
            return self.compiled(*leaves)
        # Devices that wait for each other must meet their programs in one order. CPU devices also
        # share a few threads, on which a 33rd queued program blocks: the device that needed that
        # thread then never reaches the sum for which the others wait. So none is ever queued.
        with _spanning_lock:
            outputs = self.compiled(*leaves)
            return jax.block_until_ready(outputs) if on_cpu(self.mesh) else outputs


def trace_flat(
    function: Callable[..., Any], arguments: tuple, mesh: Mesh, arithmetic: Arithmetic, x64: bool
) -> jax.stages.Traced:
    """Trace `function` over flat arrays like these."""
    leaves, structure = jax.tree.flatten(arguments)

    def flat(*leaves: jax.Array) -> tuple[jax.Array, ...]:
        return tuple(jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves))))

    flat.__name__ = getattr(function, "__name__", "program")
    shared = replicated(mesh)
    with jax.enable_x64(True):
        abstract = [
            jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=getattr(a, "sharding", shared))
            for a in leaves
        ]
    # A CPU has no coarser products, and "highest" makes those with a vector six times slower.
    precision = "default" if on_cpu(mesh) else arithmetic.matmul_precision
    with jax.enable_x64(x64), jax.default_matmul_precision(precision):
        return jax.jit(flat, out_shardings=shared).trace(*abstract)


def compile_program(
    function: Callable[..., Any],
    arguments: tuple,
    *,
    mesh: Mesh,
    arithmetic: Arithmetic,
    identity: object,
    cached: bool = True,
    timed: bool = True,
    x64: bool = False,
) -> Program:
    """Compile `function` for arguments like these. NumPy arguments and all outputs are replicated.

    Args:
        identity: With jaxreg's own source and the arguments' types, its repr must determine what
            `function` computes. With None, the function is traced and its code decides.
        cached: False compiles afresh, and stores nothing.
        timed: False for a program whose speed is never reported, which is compiled in a hurry.
        x64: Allow float64 beside a narrower arithmetic.
    """
    x64 = x64 or arithmetic.wide
    parts = jax.tree.leaves(arguments, is_leaf=lambda node: isinstance(node, UserCode))
    plain = any(isinstance(part, UserCode) for part in parts)
    options = compile_options(mesh, timed=timed, plain=plain)

    def lower() -> jax.stages.Lowered:
        with jax.enable_x64(x64):
            return trace_flat(function, arguments, mesh, arithmetic, x64).lower()

    tracing, compiling, lowered = Stopwatch(), Stopwatch(), None
    if identity is None:
        with tracing:
            lowered = lower()
            identity = code_digest(lowered)
        cached = cached and identity is not None
    key = _key((identity, arithmetic, x64, options, loop_plan(mesh)), arguments, mesh)
    if cached and (found := _recall(key, mesh)):
        return replace(found, trace_seconds=tracing.seconds)
    with tracing:
        lowered = lowered or lower()
    with compiling, jax.enable_x64(x64):
        compiled = lowered.compile(options)
    program = Program(compiled, mesh, tracing.seconds, compiling.seconds, cached=False)
    # A program that holds the user's own arrays would see whatever is later written into them.
    if cached and not _hidden_arguments(lowered):
        _remember(key, program)
        if not mesh.is_multi_process:
            with contextlib.suppress(NotImplementedError, ValueError, pickle.PicklingError):
                disk.write(key, pickle.dumps(serialize_executable.serialize(compiled)))
    return program


def compile_options(mesh: Mesh, *, timed: bool, plain: bool = False) -> dict[str, Any]:
    """Return XLA's options for a program on these devices."""
    if on_cpu(mesh):
        speed = ({} if plain else _TIMED) if timed else _HURRIED
        return _OPTIONS | speed | (_A_CORE_EACH if mesh.size > 1 else {})
    return _OPTIONS | loop_plan(mesh).options


def code_digest(lowered: jax.stages.Lowered) -> str | None:
    """Hash what a program computes; None if it calls back into Python, which may do anything."""
    text = lowered.as_text()
    if "callback" in text:
        return None
    # The text leaves out unused arguments, so it reads the same for `2 * a` and `2 * b`.
    used = sorted(lowered._lowering.compile_args["kept_var_idx"])  # type: ignore[attr-defined]
    digest = hashlib.sha256(f"{text}{used}".encode())
    arrays = [
        array[...] if isinstance(array, jax.Ref) else array for array in _hidden_arguments(lowered)
    ]
    pickle.dump(arrays, SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    return digest.hexdigest()


def _hidden_arguments(lowered: jax.stages.Lowered) -> list[Any]:
    """Return the arrays that the function closed over, and that its text does not spell out.

    JAX has no public way to them, and without them an edit to such data would go unseen.
    """
    inner: Any = lowered._lowering
    references = inner.compile_args.get("mut")
    return [*inner.const_args, *(references.in_mut if references else ())]


@cache
def source_digest(packages: tuple[str, ...] = _TRACED_SOURCE) -> str:
    """Hash these packages of ours, and Optax, whose developers edit it under one version."""
    root = Path(__file__).parent.parent
    files = [path for package in packages for path in sorted((root / package).rglob("*.py"))]
    files += sorted(Path(optax.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _key(identity: object, arguments: tuple, mesh: Mesh) -> str:
    leaves, structure = jax.tree.flatten(arguments)
    types = tuple((a.shape, a.dtype, getattr(a, "sharding", None)) for a in leaves)
    settings = [getattr(jax.config, name) for name in _RANDOMNESS]
    facts = (identity, str(structure), settings, _describe(types, mesh))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@lru_cache(_MOST_LOADED)
def _describe(types: tuple, mesh: Mesh) -> str:
    """Spelling these out takes longer than a small program runs."""
    return repr((types, toolchain(mesh), source_digest()))


def _recall(key: str, mesh: Mesh) -> Program | None:
    with Stopwatch() as loading:
        with _loaded_lock:
            found = _loaded.get(key)
        compiled = found.compiled if found else _load(key, mesh)
    if compiled is None:
        return None
    return _remember(key, Program(compiled, mesh, 0.0, loading.seconds, cached=True))


def _load(key: str, mesh: Mesh) -> jax.stages.Compiled | None:
    payload = None if mesh.is_multi_process else disk.read(key)
    if payload is None:
        return None
    from jaxlib import lapack

    # Lowering would have bound LAPACK's routines; a loaded program would call null pointers.
    # The public way to bind them is to lower something, which adds 0.1 s to a warm command.
    lapack.prepare_lapack_call("potrf", np.float64)
    devices = list(mesh.devices.flat)
    code, in_tree, out_tree = pickle.loads(payload)
    with contextlib.suppress(jax.errors.JaxRuntimeError), jax.enable_x64(True):
        return serialize_executable.deserialize_and_load(
            code, in_tree, out_tree, backend=devices[0].client, execution_devices=devices
        )
    return None


def _remember(key: str, program: Program) -> Program:
    with _loaded_lock:
        _loaded[key] = program
        _loaded.move_to_end(key)
        if len(_loaded) > _MOST_LOADED:
            _loaded.popitem(last=False)
    return program
