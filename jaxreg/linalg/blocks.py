"""Work through the rows in blocks that stay in cache, on all cores.

Products within a block use `dot`: unlike `@`, it lets other threads run when its result is small.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from jaxreg.linalg.threads import serial_blas

T = TypeVar("T")

_BLOCK_ENTRIES = 2**18  # two megabytes: smaller blocks pay more for Python than they save in cache
_MAX_BLOCK_ROWS = 2**14
THREADED_ENTRIES = 2**21  # below this, starting threads costs more than they save
_THREADED_COLUMNS = 1500  # above this, BLAS shares out a block well, and results are large
_MAX_SHARES = 16


def add_each(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add two tuples term by term."""
    return tuple(left + right for left, right in zip(a, b, strict=True))


def fold_blocks(
    shape: tuple[int, ...],
    work: Callable[[slice], T],
    combine: Callable[[T, T], T] = add_each,  # type: ignore[assignment]  # the usual T is a tuple
    *,
    min_rows: int = 16,
) -> T:
    """Apply `work` to each block of rows, and combine the results in row order.

    Blocks and the order of combination depend on the shape alone, so the rounding is the same
    on any number of cores.
    """
    n_rows, n_columns = shape
    size = max(min_rows, min(_BLOCK_ENTRIES // max(n_columns, 1), _MAX_BLOCK_ROWS))
    if n_rows <= size:
        return work(slice(0, n_rows))
    n_blocks = -(-n_rows // size)
    edges = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
    error_state = np.geterr()

    def fold(blocks: Iterable[int]) -> T:
        with np.errstate(**error_state):
            return fold_pairwise((work(slice(edges[i], edges[i + 1])) for i in blocks), combine)

    if n_rows * n_columns < THREADED_ENTRIES or n_columns > _THREADED_COLUMNS:
        return fold(range(n_blocks))
    n_shares = min(n_blocks, _MAX_SHARES)
    shares = [
        range(n_blocks * share // n_shares, n_blocks * (share + 1) // n_shares)
        for share in range(n_shares)
    ]
    with serial_blas as n_threads, ThreadPoolExecutor(n_threads) as pool:
        return fold_pairwise(pool.map(fold, shares), combine)


def fold_pairwise(items: Iterable[T], combine: Callable[[T, T], T]) -> T:
    """Combine one or more items as a balanced tree, so that rounding grows with log(count)."""
    stack: list[T] = []
    for count, item in enumerate(items, start=1):
        while count % 2 == 0:
            item, count = combine(stack.pop(), item), count // 2
        stack.append(item)
    total = stack.pop()
    while stack:
        total = combine(stack.pop(), total)
    return total
