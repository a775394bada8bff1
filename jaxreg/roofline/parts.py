"""The two halves of a step, each as a loop of its own: gradients alone, and updates alone."""

import jax
from jax import lax

from jaxreg.engine import Quadratic, Rows, Solo, Track, compile_program, reduce_problem
from jaxreg.engine.devices import put, replicated
from jaxreg.engine.loop import Loop
from jaxreg.optimizers import Values
from jaxreg.roofline.probes import Job


def gradients_job(track: Track, count: int) -> Job:
    """Return a call that takes `count` gradients over the rows, each at a new point."""

    def gradients(rows: Rows, start: jax.Array) -> jax.Array:
        return lax.fori_loop(0, count, lambda _, w: w - rows.value_and_gradient(w)[1], start)

    mesh = track.rows.layout.mesh
    arguments = (
        track.rows,
        put(track.problem.start.astype(track.arithmetic.dtype), replicated(mesh)),
    )
    return compile_program(
        gradients, arguments, mesh=mesh, arithmetic=track.arithmetic, identity=("gradients", count)
    ).bind(*arguments)


def updates_job(solo: Solo, count: int) -> Job:
    """Return a call that takes `count` steps on a loss whose gradient costs one product a weight.

    That loss has the problem's spectrum, so a line search does the work that it does on the rows.
    """
    track, recipe, arithmetic = solo.track, solo.recipe, solo.track.arithmetic

    def updates(values: Values, form: Quadratic, start: jax.Array) -> jax.Array:
        loop = Loop(recipe, values, form, arithmetic)
        first = loop.begin(start, None)
        return loop.weights(lax.fori_loop(0, count, lambda _, c: loop.step(c, None), first))

    diagonal = reduce_problem(track.problem, "diagonal", arithmetic.dtype)
    arguments = put((solo.scalars, *diagonal), replicated(track.mesh))
    identity = recipe.identity and ("updates", count, solo.names, recipe.identity)
    return compile_program(
        updates, arguments, mesh=track.mesh, arithmetic=arithmetic, identity=identity
    ).bind(*arguments)
