"""Three classic first examples of gradient descent, each drawn beside the exact answer.

Usage: python examples/classic.py [FOLDER]
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import jaxreg
from jaxreg.problems import BUILTINS

EXAMPLES = {
    # The usual NumPy version steps 0.003 along half the gradient.
    "numpy": ("line", {"learning_rate": 0.0015, "steps": 3000, "start": "random"}),
    "tensorflow": ("line", {"learning_rate": 0.003, "steps": 1000}),
    "pytorch": ("fifteen", {"learning_rate": 0.001, "steps": 30_000}),
}
EXACT = {"color": "black", "linestyle": "--", "linewidth": 1, "label": "exact"}

folder = Path(sys.argv[1] if sys.argv[1:] else ".")
folder.mkdir(parents=True, exist_ok=True)
for name, (problem, settings) in EXAMPLES.items():
    data, run = BUILTINS[problem]().generate(), jaxreg.train(problem, **settings)
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    figure.suptitle(f"{name}: {settings['steps']:,} steps at rate {settings['learning_rate']}")
    fitted, *panels = figure.subplots(1, 4)
    x = data.x[data.x[:, 0].argsort()]
    fitted.plot(data.x, data.y, ".", color="grey", label="data")
    fitted.plot(x, x @ run.weights + run.intercept, linewidth=3, label="trained")
    fitted.plot(x, x @ run.exact_weights + run.exact_intercept, **EXACT)
    fitted.set(xlabel="x", ylabel="y")
    fitted.legend()
    paths = {
        "weight": (run.weight_history[:, 0], run.exact_weights[0]),
        "intercept": (run.intercept_history, run.exact_intercept),
        "loss": (run.loss_history, run.exact_loss),
    }
    for panel, (what, (path, exact)) in zip(panels, paths.items(), strict=True):
        summary = (
            f"{what} {path[-1]:.6g}\nexact {exact:.6g}, off by {abs(path[-1] / exact - 1):.2%}"
        )
        panel.plot(path)
        panel.axhline(exact, **EXACT)
        panel.set(title=summary, xlabel="step", xscale="symlog", xlim=(0, len(path)))
        print(f"{name}:", *summary.splitlines())
    panels[-1].set_yscale("log")
    figure.savefig(folder / f"{name}.png")
