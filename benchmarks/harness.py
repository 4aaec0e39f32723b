"""Times cases beside their peers in the same run, and holds published figures near their values."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

SLOWER, FASTER = 1.5, 2.0  # how far another machine may move a published ratio of speeds
_SETTLING = 0.2  # seconds: after a job, the threads of its BLAS spin on the cores for a while


@dataclass(frozen=True)
class Case:
    """One job: oamlink's way of doing it, and each peer's way of doing the same.

    `published` holds, by the peer's name, any ratio of its time to ours that the manual states.
    """

    name: str
    size: str
    run: Callable[[], object]
    peers: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    repeats: int = 5
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """A measured value, and the range in which the manual's statement of it is still true."""

    name: str
    measured: float
    low: float
    high: float

    @classmethod
    def near(cls, name: str, measured: float, published: float, tolerance: float) -> "Figure":
        return cls(name, measured, published - tolerance, published + tolerance)

    @property
    def holds(self) -> bool:
        return self.low <= self.measured <= self.high


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def report(items: Iterable[Case | Figure]) -> bool:
    """Print a Markdown table of the cases and one of the figures, and say whether all hold."""
    figures, timed = [], False
    for item in items:
        if isinstance(item, Figure):
            figures.append(item)
            continue
        if not timed:
            _header("job", "size", "first call", "later calls", "peers (their time over ours)")
        timed = True
        figures += _time(item)
    if figures:
        _header("published figure", "measured", "allowed", "result")
    for figure in figures:
        allowed = f"{figure.low:.4g} to {figure.high:.4g}"
        _row(figure.name, f"{figure.measured:.4g}", allowed, "holds" if figure.holds else "FAILS")
    return all(figure.holds for figure in figures)


def _time(case: Case) -> list[Figure]:
    """Print the first call, the best later call and each peer's best; return the ratios to hold."""
    jobs = [case.run, *case.peers.values()]
    calls = [_calls(job, case.repeats + 1) for job in jobs]
    ours, *best = (min(times[1:] or times) for times in calls)
    theirs = dict(zip(case.peers, best, strict=True))
    peers = ", ".join(f"{name} {duration(t)} ({t / ours:.1f}x)" for name, t in theirs.items())
    _row(case.name, case.size, duration(calls[0][0]), duration(ours), peers)
    title = f"{case.name}, {case.size}: times as fast as"
    return [
        Figure(f"{title} {peer}", theirs[peer] / ours, ratio / SLOWER, ratio * FASTER)
        for peer, ratio in case.published.items()
    ]


def _calls(job: Callable[[], object], count: int) -> list[float]:
    time.sleep(_SETTLING)
    return [seconds(job) for _ in range(count)]


def _header(*titles: str) -> None:
    print()
    _row(*titles)
    _row(*["---"] * len(titles))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
