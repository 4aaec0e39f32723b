"""Times cases, each beside its peers in the same run."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """One job: oamlink's way of doing it, and each peer's way of doing the same."""

    name: str
    size: str
    run: Callable[[], object]
    peers: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    repeats: int = 5


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def report(cases: Iterable[Case]) -> None:
    """Print a Markdown row a case: the first call, the best later call, and each peer's best."""
    print("| job | size | first call | later calls | peers (their time over ours) |")
    print("| --- | --- | --- | --- | --- |")
    for case in cases:
        jobs = [case.run, *case.peers.values()]
        rounds = [[seconds(job) for job in jobs] for _ in range(case.repeats + 1)]
        ours, *theirs = (min(times) for times in zip(*(rounds[1:] or rounds), strict=True))
        peers = ", ".join(
            f"{name} {duration(best)} ({best / ours:.1f}x)"
            for name, best in zip(case.peers, theirs, strict=True)
        )
        cells = (case.name, case.size, duration(rounds[0][0]), duration(ours), peers)
        print(f"| {' | '.join(cells)} |", flush=True)
