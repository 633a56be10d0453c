"""Ratings from the team races between entries."""

import random
from collections.abc import Sequence
from statistics import NormalDist, fmean

import msgspec
from openskill.models import PlackettLuce

from gt_race_env.benchmark.suite.scoring import Outcome
from gt_race_env.benchmark.suite.statistics import Estimate

_ORDERS = 16  # openskill favours the latest races, but these have no order, so several are averaged
_SIGMAS = NormalDist().inv_cdf(0.975)


class Match(msgspec.Struct):
    first: str
    second: str
    races: list[tuple[Outcome, Outcome]]

    def record(self, entry: str) -> tuple[int, int, int]:
        """Wins, draws and losses."""
        races = [race if entry == self.first else race[::-1] for race in self.races]
        wins, losses = sum(ours > theirs for ours, theirs in races), sum(ours < theirs for ours, theirs in races)
        return wins, len(races) - wins - losses, losses


def rate(matches: Sequence[Match]) -> dict[str, Estimate]:
    """Each entry's mean skill, with 95% of the belief about it."""
    model = PlackettLuce(tau=0.0)  # an entry's skill does not drift
    races = [(match.first, match.second, *race) for match in matches for race in match.races]
    names, finals = dict.fromkeys(name for race in races for name in race[:2]), []
    for order in range(_ORDERS):
        ratings = {name: model.rating() for name in names}
        for first, second, ours, theirs in random.Random(order).sample(races, len(races)):
            teams, places = [[ratings[first]], [ratings[second]]], [float(ours < theirs), float(theirs < ours)]
            [ratings[first]], [ratings[second]] = model.rate(teams, ranks=places)
        finals.append(ratings)
    beliefs = {name: (fmean(f[name].mu for f in finals), fmean(f[name].sigma for f in finals)) for name in names}
    return {name: Estimate(mu, (mu - _SIGMAS * sigma, mu + _SIGMAS * sigma)) for name, (mu, sigma) in beliefs.items()}
