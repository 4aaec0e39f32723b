"""The one map over workers: in this process, on local processes, or on a dask cluster."""

import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

from oamlink.core.cache import MISSING, cache_folder, entry, recall, remember
from oamlink.core.cache.codec import Unkeyed, has_users_class
from oamlink.core.errors import InputError
from oamlink.core.version import package_version, versions

R = TypeVar("R")
Advance = Callable[..., None]  # takes the number of steps done, 1 by default
Reporter = Callable[[str, int], AbstractContextManager[Advance]]

POOL_WORTH_SECONDS = 4.0  # less work than this does not repay starting processes
IDLE_SECONDS = 60  # after which an idle worker ends
RESTARTS = 3
MAX_WORKERS = 1024
_ITEMS_AHEAD = 8  # sent for each worker: enough to keep it busy, and few enough to bound memory
_TRIAL_SECONDS = 0.3  # the least work from which an item's cost is judged
_CALL_SECONDS = 0.5  # the most work of quick items that go to a worker in one call
_CALLS_EACH = 4  # at least, so that workers end at about the same time
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# loky reads this as it is imported. Without it, it takes a worker's import of torch for a leak.
_NO_LEAKS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}


@cache
def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def thread_count() -> int:
    """How many threads a kernel may use in this process."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(limit), core_count())) if limit.isdecimal() else core_count()


@contextmanager
def _silent(label: str, total: int) -> Iterator[Advance]:
    yield lambda steps=1: None


@dataclass(frozen=True)
class Workers(Unkeyed):
    """Where long stages run: in local processes, or on a dask cluster.

    Results depend on the seed, never on the workers. Wherever a function asks for workers, a
    plain number stands for ``Workers(number)``.

    Parameters
    ----------
    count
        The most local processes to use; by default, one for each core. They start only when the
        work repays starting them.
    scheduler
        The address of a dask scheduler, in place of `count`. A worker whose oamlink or numerical
        libraries differ from yours is refused, whenever it joins.
    progress
        Called as ``progress(label, total)`` for each stage. It returns a context manager that
        gives a function, which is called with the number of steps just done.
    torch_device
        Where torch computes, as ``"cuda"``. In a run, the scenario's key of this name sets it.

    Examples
    --------
    >>> import oamlink
    >>> list(oamlink.Workers(2).map(pow, [(2, 3), (3, 2)]))
    [8, 9]
    """

    count: int | None = None
    scheduler: str | None = None
    progress: Reporter = _silent
    torch_device: str = "cpu"

    def __post_init__(self) -> None:
        if self.count is not None and self.count not in range(1, MAX_WORKERS + 1):
            raise InputError(f"{self.count!r} workers will not do: give 1 to {MAX_WORKERS}")
        if self.count is not None and self.scheduler:
            raise InputError("give a number of local workers or a scheduler, not both")
        if self.scheduler and not find_spec("distributed"):
            raise InputError('a scheduler needs dask: pip install "dask[distributed]"')

    @classmethod
    def of(cls, workers: "Workers | int | None") -> "Workers":
        """Workers from what a user gave: themselves, their number, or None for one a core."""
        return workers if isinstance(workers, Workers) else cls(workers)

    def __reduce__(self) -> tuple[Any, ...]:
        """Inside a worker, nested stages run where they are."""
        return Workers, (1, None, _silent, self.torch_device)

    def key(self) -> str:
        """A GPU rounds in its own way, so its results are kept apart."""
        return self.torch_device

    def map(
        self,
        function: Callable[..., R],
        items: Iterable[tuple[Any, ...]],
        label: str = "",
        seconds: float | None = None,
    ) -> Iterator[R]:
        """`function(*item)` for each item, in order. `function` is a top-level function.

        If it is `cached`, each result is stored here as it arrives, so a killed run resumes.
        `seconds` guesses one item's cost; without it, the first items are timed in this process.
        Quick items go to a worker several at a time, so `function` must not change its arguments.
        """
        jobs = deque(_Job(function, item) for item in items)
        with self.progress(label, len(jobs)) as advance:
            for result in self._run(jobs, seconds):
                advance()
                yield result

    @property
    def _size(self) -> int:
        return self.count or core_count()

    def _environment(self) -> dict[str, str]:
        """Of each local process."""
        environment = dict.fromkeys(THREAD_LIMITS, str(max(1, thread_count() // self._size)))
        return environment | _NO_LEAKS | {"OAMLINK_CACHE": str(cache_folder())}

    def _run(self, jobs: deque["_Job"], seconds: float | None) -> Iterator[Any]:
        left = sum(not job.is_stored() for job in jobs)
        took: list[float] = []
        while jobs and not self._worth_spreading(left, _item_seconds(seconds, took)):
            job = jobs.popleft()
            if not job.load():
                started = time.perf_counter()
                job.finish(_compute(job.function, job.item))
                took.append(time.perf_counter() - started)
                left -= 1
            yield job.result
        if jobs:
            yield from self._spread(jobs, _item_seconds(seconds, took))

    def _worth_spreading(self, left: int, seconds: float) -> bool:
        if left < 2 or self.scheduler:
            return left >= 2
        return self._size > 1 and left * seconds > POOL_WORTH_SECONDS

    def _spread(self, jobs: deque["_Job"], seconds: float) -> Iterator[Any]:
        # A process that is left from earlier work would still run the user's code as it was then.
        local = partial(self._pool, is_fresh=has_users_class(jobs[0].item))
        for restarts_left in reversed(range(RESTARTS + 1)):
            try:
                with self._cluster(self.scheduler) if self.scheduler else local() as pool:
                    yield from _drain(jobs, pool, seconds)
                return
            except BrokenExecutor:  # a worker was killed: its items are still in `jobs`
                if not restarts_left:
                    raise MemoryError("workers keep dying: use fewer, to leave memory") from None

    @contextmanager
    def _pool(self, is_fresh: bool) -> Iterator["_Pool"]:
        from loky import get_reusable_executor

        pool = get_reusable_executor(
            self._size,
            timeout=IDLE_SECONDS,
            reuse=False if is_fresh else "auto",
            initializer=_leave_alone,
            env=self._environment(),
        )
        try:
            yield _Pool(pool.submit, lambda: self._size)
        except (Exception, KeyboardInterrupt):
            pool.shutdown(wait=False, kill_workers=True)
            raise

    @contextmanager
    def _cluster(self, address: str) -> Iterator["_Pool"]:
        from distributed import Client

        try:
            client = Client(address, timeout=10, set_as_default=False)
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            remedy = "start `dask scheduler` and a `dask worker`, or correct the address"
            raise InputError(f"no workers at {address} ({error}): {remedy}") from None
        with client:
            try:
                client.run(package_version)
            except ImportError as error:
                raise _other_code(f"cannot run oamlink ({error})") from None
            submit = partial(
                client.get_executor(pure=False).submit, _if_same_code, package_version()
            )
            yield _Pool(submit, lambda: sum(client.nthreads().values()))


SERIAL = Workers(1)


@dataclass(frozen=True)
class _Pool:
    """Processes that take calls. A cluster's `size` changes as its workers come and go."""

    submit: Callable[..., Future[Any]]
    size: Callable[[], int]


class _Job:
    """One item of a map, and its place in the cache if it has one."""

    def __init__(self, function: Callable[..., Any], item: tuple[Any, ...]) -> None:
        self.function, self.item, self.result = function, item, MISSING
        self.path = entry(function, *item) if hasattr(function, "uncached") else None

    def is_stored(self) -> bool:
        return self.path is not None and self.path.exists()

    def load(self) -> bool:
        if self.result is MISSING and self.path:
            self.result = recall(self.path)
        return self.result is not MISSING

    def finish(self, result: Any) -> None:
        self.result = result
        if self.path:
            remember(self.path, result)


def _item_seconds(guess: float | None, took: list[float]) -> float:
    """What the next item will cost, from the times of those so far; 0 or less if unknown."""
    # The first items also paid for imports, for compilation and for setting up their devices.
    later = took[max(2, len(took) // 2) :]
    if sum(later) > _TRIAL_SECONDS:
        return sum(later) / len(later)
    if guess is not None:
        return guess
    return min(took, default=0) - POOL_WORTH_SECONDS / 2


def _compute_each(function: Callable[..., Any], items: list[tuple[Any, ...]]) -> list[Any]:
    return [_compute(function, item) for item in items]


def _compute(function: Callable[..., Any], item: tuple[Any, ...]) -> Any:
    return getattr(function, "uncached", function)(*item)


def _if_same_code(version: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Checked with each call, since a worker may join late: its results would enter our cache."""
    if package_version() != version:
        raise _other_code(f"on {socket.gethostname()} has other code")
    return function(*arguments)


def _other_code(fault: str) -> InputError:
    remedy = "install the same oamlink there as here, with the same versions of"
    return InputError(f"a dask worker {fault}: {remedy} {', '.join(list(versions())[1:])}")


def _leave_alone() -> None:
    """In a worker: leave Ctrl-C and the first claim on a core to the parent, and end with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _items_a_call(count: int, size: int, seconds: float) -> int:
    """Items of one call share their objects, so a worker sets up a sweep's device once for all."""
    if seconds <= 0:
        return 1
    return max(1, min(int(_CALL_SECONDS / seconds), count // (_CALLS_EACH * size)))


def _drain(jobs: deque[_Job], pool: _Pool, seconds: float) -> Iterator[Any]:
    """Results in order, with few enough items ahead that memory stays bounded."""
    running: dict[Future[Any], list[_Job]] = {}
    count, ahead = len(jobs), 0
    while jobs:
        size = max(1, pool.size())
        together = _items_a_call(count, size, seconds)
        while ahead < min(len(jobs), size * max(_ITEMS_AHEAD, 2 * together)):
            following = list(islice(jobs, ahead, ahead + together))
            if sent := [job for job in following if not job.load()]:
                items = [job.item for job in sent]
                running[pool.submit(_compute_each, sent[0].function, items)] = sent
            ahead += len(following)
        if jobs[0].result is MISSING:
            done = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                for job, result in zip(running.pop(future), future.result(), strict=True):
                    job.finish(result)
        else:
            ahead -= 1
            yield jobs.popleft().result
