"""The report's sections on how and where the numbers were measured."""

from collections.abc import Iterator, Sequence

from jaxreg.report.blocks import Facts, Section
from jaxreg.report.runs import Run

_TERMS = {
    "Gap": "The loss above the exact optimum's, in float64, relative to the start's (or to the "
    "intercept-only model's, where that is smaller).",
    "Steps": "The updates after which the gap stays within the tolerance to the end of the budget, "
    "which must include its last tenth. The first hit is when it first touched the tolerance. "
    "Steps depend on the budget, so only equal budgets are compared.",
    "Tuning": "Each optimizer gets the same budget of trials, its defaults among them, and is "
    "tuned for the fewest gradient evaluations. A result is chaotic if a change the size of "
    "rounding alters its step count.",
    "Time": "The median of repeated runs of the best setting alone, over the rows, for its step "
    "count. Compilation and tuning are apart. A failure has no time. Curves against seconds "
    "spread the measured time evenly over the gradient evaluations.",
    "Spread": "± is half the width of a 95% interval for the median time (the whole range, with "
    "fewer than six repeats), widened when there are few repeats. Two times tie unless a "
    "Mann-Whitney test at 99% separates their samples and they differ by a margin of 5% to 69%, "
    "the more the fewer the repeats.",
    "Seeds": "All optimizers see the same batches, and are scored on seeds that tuning never saw. "
    "Steps are medians, with failures counted as worst. One optimizer beats another only if it "
    "does so seed by seed, by a sign test or a paired t test.",
    "Baselines": "The direct solve is a factorisation (Newton's method, if the loss is not "
    "quadratic) on the same device. Conjugate gradient is the limit for methods that stay in the "
    "span of their gradients. Neither needs tuning.",
}


def environment(run: Run) -> Iterator[Section]:
    """Say where this run's numbers come from."""
    comparisons = run.study.comparisons
    if not comparisons:
        return
    first = comparisons[0].environment
    facts = {
        "Device": [first.hardware],
        "System": [first.system],
        "Versions": [f"{name} {version}" for name, version in first.versions.items()],
        "Precision": [
            f"{c.environment.dtype} with matmul precision {c.environment.matmul_precision}"
            for c in comparisons
        ],
        "Seed": [str(c.environment.seed) for c in comparisons],
        "Reference solver": [c.case.solver for c in comparisons],
        "Form searched": [c.case.search_form for c in comparisons],
        "Layout of the rows": [c.case.layout for c in comparisons],
        "Schedule": [c.case.schedule for c in comparisons],
    }
    entries = [(term, ", ".join(dict.fromkeys(values))) for term, values in facts.items()]
    yield Section(run.name("environment"), "Environment", [Facts(entries)])


def method(runs: Sequence[Run]) -> Iterator[Section]:
    """Define the terms, if there are results to read them by."""
    if any(run.study.comparisons for run in runs):
        yield Section("method", "Method", [Facts(list(_TERMS.items()))])
