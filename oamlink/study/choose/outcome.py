"""The whole of `[choose]`: the winner, and on fresh draws its runners-up and its yardsticks."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.settings.values import plain
from oamlink.core.threads import one_blas_thread
from oamlink.core.variables import Variables
from oamlink.core.workers import Workers
from oamlink.study.choose.beams.kinds import FAMILIES
from oamlink.study.choose.bound import bound_variables
from oamlink.study.choose.figures import Figures
from oamlink.study.choose.problem import Candidate, Problem, enough_draws
from oamlink.study.choose.search import Place
from oamlink.study.link.link import Link
from oamlink.study.scenario import Scenario
from oamlink.study.scenario.axes import number_at, quantity_at

_RUNNERS_UP = 2
_APART = 0.15  # of a range: candidates that are closer, and otherwise alike, count as one
_FRESH_DRAWS = 1000


@dataclass(frozen=True)
class Choice:
    """What a search found: its `winner`, and the best `others` that differ from it."""

    problem: Problem
    winner: Candidate
    others: list[Candidate]
    trials: int

    @classmethod
    def of(cls, scenario: Scenario, workers: Workers, rival: str | None = None) -> "Choice":
        """Search a scenario, perhaps with a `rival` kind of beam in place of its own."""
        problem = Problem(scenario, scenario.choose.modes if scenario.choose else None)
        problem = Problem(scenario, rival, is_rival=True) if rival else problem
        problem.check()
        with one_blas_thread():
            found = problem.solved(workers)
        winner, *others = _distinct(found)
        if winner.score(problem.goal).keeps_limits:  # one that does not may need far less power
            others = [one for one in others if one.score(problem.goal).keeps_limits]
        return cls(problem, winner, others[:_RUNNERS_UP], len(found))

    @property
    def scenario(self) -> Scenario:
        """The winner, as an ordinary scenario."""
        return self.link_of(self.winner)

    def link_of(self, candidate: Candidate) -> Scenario:
        """A candidate, with enough draws to show its availability."""
        link = self.problem.scenario.settled(candidate.changes)
        if (
            self.problem.draws(link) == 1
            or link.path.realizations
            or link.path.duration
            or link.weather
        ):
            return link
        return link.settled({"path.realizations": max(enough_draws(link), _FRESH_DRAWS)})

    def values(self, candidate: Candidate) -> dict[str, Any]:
        """Its searched keys as JSON takes them, with quantities in SI units."""
        link, values = self.link_of(candidate), {}
        for key, value in candidate.values.items():
            number = number_at(link, key) if quantity_at(link, key) else None
            values[key] = plain(value, as_written=True) if number is None else number
        return {key: "inf" if value == math.inf else value for key, value in values.items()}

    def variables(self, workers: Workers) -> Variables:
        """The goal, the yardsticks, and each rival on the draws of the winner's own run."""
        scenario, goal = self.scenario, self.problem.goal
        rows = [("winner", self, self.winner), *(("runner-up", self, c) for c in self.others)]
        rows += [(str(one.problem.modes), one, one.winner) for one in self._rivals(workers)]
        links = [one.problem.judged_link(one.link_of(c), workers) for _, one, c in rows]
        real = Link(scenario, self.problem.entry(scenario).name, workers)
        with workers.progress("Fresh draws", len(links) + 1) as advance:
            figures = []
            for link in (real, *links):
                figures.append(Figures.judged(link, None, goal, workers))
                advance()
        met, *figures = figures
        texts = [json.dumps(one.values(candidate)) for _, one, candidate in rows]
        found: Variables = {
            "choice": np.arange(len(rows)),
            "choice_role": ("choice", np.array([role for role, _, _ in rows])),
            "choice_values": ("choice", np.array(texts)),
            "choice_trials": self.trials,
            "choice_variant": links[0].variant,
            "goal_variant": real.variant,
            "goal_eye_safe_dbm": met.eye_safe_dbm,
        }
        for name, field in _COLUMNS.items():
            found[f"choice_{name}"] = "choice", np.array([getattr(one, field) for one in figures])
            found[f"goal_{name}"] = getattr(met, field)
        return found | bound_variables(real, met.launch_dbm)

    def _rivals(self, workers: Workers) -> Iterator["Choice"]:
        """The best of each other kind of beam, with those of the winner's keys that shape none."""
        problem = self.problem
        if not (problem.modes and problem.choose.yardsticks):
            return
        shaping = ("telescope.beam_waist", "telescope.focus", "telescope.focal_length")
        fixed = {key: self.winner.changes[key] for key in problem.choose.keys if key not in shaping}
        kept = dict.fromkeys(fixed) | {"modes": problem.modes}
        goal = problem.goal.replace({"maximize": None})
        table = problem.choose.to_dict(only_given=True) | kept
        if not problem.has_stand_in:
            table["variant"] = problem.entry(self.scenario).name
        rival = problem.scenario.settled(fixed).replace({"choose": table, "goal": goal})
        for modes in (name for name in FAMILIES if name != problem.modes):
            try:
                yield Choice.of(rival, workers, modes)
            except InputError:  # such as more ports than there is room for; the verdict says so
                continue


_COLUMNS = {
    "launch_dbm": "launch_dbm",
    "launch_low_dbm": "low_dbm",
    "launch_high_dbm": "high_dbm",
    "served": "served",
    "rate": "rate",
    "distance": "distance",
}


def _distinct(found: Sequence[tuple[Place, Candidate]]) -> list[Candidate]:
    """Without any candidate that is much like a better one."""
    kept: list[tuple[Place, Candidate]] = []
    for place, candidate in found:
        if not any(
            place.picks == other.picks
            and _charges(candidate) == _charges(better)
            and math.dist(place.shares, other.shares) < _APART
            for other, better in kept
        ):
            kept.append((place, candidate))
    return [candidate for _, candidate in kept]


def _charges(candidate: Candidate) -> Any:
    """The same for a set and its mirror image."""
    modes = candidate.values.get("modes")
    return min(sorted(modes), sorted(-one for one in modes)) if isinstance(modes, list) else modes
