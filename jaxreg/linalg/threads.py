"""Keep BLAS to one thread where its threads would only get in the way.

NumPy and SciPy each bring a pool of threads that spin between calls. Waking both for a small
matrix can stall a call of microseconds for milliseconds, and neither splits a tall product well.
"""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_SERIAL_COLUMNS = 400  # from here on, BLAS's threads earn their cost on a square matrix


class _SerialBlas:
    """A context that holds BLAS to one thread, and gives the number that it was allowed before.

    That number is one setting for the whole process, so the first to enter takes it away and the
    last to leave gives it back.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._libraries: Any = None
        self._holders = 0

    def __enter__(self) -> int:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas")
            if not self._holders:
                self._limit = self._libraries.limit(limits=1)
                self._allowed = self._limit.get_original_num_threads().get("blas") or 1
            self._holders += 1
            return self._allowed

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def blas_threads_for(n_columns: int) -> AbstractContextManager[Any]:
    """Return the context in which to factor a matrix with this many columns."""
    return serial_blas if n_columns < _SERIAL_COLUMNS else nullcontext()
