"""Limits of one thread, for long runs of operations that are too small to share among cores.

Idle threads of BLAS and torch spin while they wait, which slows any other work many times. With
one thread, sums also run in one order, so results do not depend on the number of cores.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import scipy.linalg  # noqa: F401  # scipy has a BLAS of its own, which must be loaded to be found
from threadpoolctl import ThreadpoolController

from oamlink.core.kernels import share
from oamlink.core.workers import thread_count

T = TypeVar("T")
R = TypeVar("R")
_POOLS = ThreadpoolController()  # finding the libraries takes longer than solving a small atom


def one_blas_thread() -> AbstractContextManager[object]:
    """Run numpy's and scipy's linear algebra on one thread."""
    return _POOLS.limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def on_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, a core each, for items that are mostly linear algebra."""
    found: dict[int, R] = {}

    def task(start: int, stop: int) -> None:
        found.update((number, function(items[number])) for number in range(start, stop))

    with one_blas_thread():
        share(task, len(items), len(items), thread_count())
    return [found[number] for number in range(len(items))]


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Run torch, and the linear algebra beside it, on one thread."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with one_blas_thread():
            yield
    finally:
        torch.set_num_threads(before)
