"""Independent answers: NumPy data, and Optax optimizers run as their own documents say."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

AS_GIVEN = {"intercept": False, "scale": False}


def make_data(n_rows=60, n_features=4, *, seed=0, noise=0.1, targets=()):
    """Return correlated features of unequal size, and a noisy linear target."""
    random = np.random.default_rng(seed)
    mixing = np.eye(n_features) + 0.25 * random.standard_normal((n_features, n_features))
    x = random.standard_normal((n_rows, n_features)) @ mixing
    y = x @ random.standard_normal((n_features, *targets))
    return x, y + noise * random.standard_normal(y.shape)


def descend(name, optimizer, x, y, steps):
    """Return the optimizer's answer at the start and after each step, in float64."""

    def loss(weights):
        return jnp.sum((x @ weights - y) ** 2) / len(x)

    def row_loss(weights, row, target):
        return jnp.sum((row @ weights - target) ** 2)

    def step(carry, _):
        params, state = carry
        value, gradient = jax.value_and_grad(loss)(params.fast if name == "lookahead" else params)
        extras = {}
        if name in ("lbfgs", "zoom", "backtracking"):
            extras = {"value": value, "grad": gradient, "value_fn": loss}
        elif name in ("polyak_sgd", "momo", "momo_adam", "reduce_on_plateau"):
            extras = {"value": value}
        elif name == "sophia":
            extras = {"obj_fn": loss}
        elif name == "sam_opaque":
            extras = {"grad_fn": lambda weights, _: jax.grad(loss)(weights)}
        elif name == "dpsgd":
            gradient = jax.vmap(jax.grad(row_loss), (None, 0, 0))(params, x, y)
        updates, state = optimizer.update(gradient, state, params, **extras)
        answer = params = optax.apply_updates(params, updates)
        if name == "lookahead":
            answer = params.slow
        elif name.startswith("schedule_free"):
            answer = optax.contrib.schedule_free_eval_params(state, params)
        elif name == "sam":
            answer = jnp.where(state.steps_since_sync == 0, params, state.cache)
        return (params, state), answer

    with jax.enable_x64(True):
        start = jnp.zeros((x.shape[1], *y.shape[1:]))
        params = optax.LookaheadParams.init_synced(start) if name == "lookahead" else start
        path = jax.lax.scan(step, (params, optimizer.init(params)), length=steps)[1]
    return np.concatenate([np.zeros((1, *start.shape)), np.asarray(path)])


def gaps_of(path, x, y):
    optimum = np.linalg.lstsq(x, y, rcond=None)[0]
    with np.errstate(all="ignore"):
        excess = np.array([np.sum((x @ (weights - optimum)) ** 2) for weights in path])
    return excess / excess[0]


def steps_of(gaps, tolerance=1e-8):
    """Return the number of steps after which the gap stays within the tolerance."""
    return max(step + 1 for step, gap in enumerate(gaps) if not gap <= tolerance)


def replay(result, x, y, steps):
    """Return the gaps of the optimizer that a result's code builds."""
    optimizer = eval(result.code, {"optax": optax})
    return gaps_of(descend(result.optimizer, optimizer, x, y, steps), x, y)


def searched(result, x, y):
    """Return the evaluations that a line search itself reports, over a result's steps."""
    optimizer, total = eval(result.code, {"optax": optax}), 0

    def loss(weights):
        return jnp.mean((x @ weights - y) ** 2)

    @jax.jit
    def step(weights, state):
        value, grad = jax.value_and_grad(loss)(weights)
        extras = {"value": value, "grad": grad, "value_fn": loss}
        updates, state = optimizer.update(grad, state, weights, **extras)
        return weights + updates, state

    with jax.enable_x64(True):
        weights = jnp.zeros(x.shape[1])
        state = optimizer.init(weights)
        for _ in range(result.steps):
            weights, state = step(weights, state)
            total += int(optax.tree.get(state, "num_linesearch_steps"))
    return total
