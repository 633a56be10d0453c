"""The league: earlier selves, exploiters and fixed drivers, drawn more often while they beat the learner.

The odds are AlphaStar's prioritised fictitious self-play (Vinyals et al. 2019).
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from gt_race_baselines.algorithms.on_policy.collector import Tally
from gt_race_baselines.algorithms.on_policy.networks import Actor
from gt_race_baselines.algorithms.on_policy.settings import IPPOSettings
from gt_race_baselines.tasks.base import Task

_LEAST_ODDS = 0.05  # so that a beaten member is still met, and noticed if it wins again
_REMEMBERED = 0.5  # of its results, from one round to the next
_EMPTY = -1


class League(nn.Module):
    """Its members are the earlier selves, the exploiters and the drivers, in that order."""

    round: Tensor  # how many have ended
    joined: Tensor  # by member, the round after which it did
    races: Tensor
    wins: Tensor  # the learner's
    odds: Tensor

    def __init__(self, task: Task, settings: IPPOSettings) -> None:
        super().__init__()
        self.settings = league = settings.league
        frozen = league.selves + league.exploiters
        self.actors = nn.ModuleList(Actor(task, settings) for _ in range(frozen))
        joined = torch.zeros(league.size, dtype=torch.long)
        joined[min(league.selves, 1) : frozen] = _EMPTY  # the first self starts as an untrained one
        self.register_buffer("round", torch.zeros((), dtype=torch.long))
        self.register_buffer("joined", joined)
        for name in ("races", "wins", "odds"):
            self.register_buffer(name, torch.zeros(league.size))
        self._set_odds()

    def add_results(self, tallies: Iterable[Tally]) -> None:
        for tally in tallies:
            self.races += torch.from_numpy(tally.races)
            self.wins += torch.from_numpy(tally.wins)

    def is_due(self, progress: float) -> bool:
        """Return whether a round has ended. A new budget for a resumed run may take `progress` back."""
        return self.settings.size > 0 and int(progress * self.settings.rounds) != int(self.round)

    def end_round(self, progress: float, latest: Actor, exploiter: Actor) -> None:
        """Admit copies of both. Each takes an empty place of its kind, or else that of the most often beaten."""
        self.round.fill_(int(progress * self.settings.rounds))
        selves = self.settings.selves
        for actor, places in ((latest, range(selves)), (exploiter, range(selves, len(self.actors)))):
            if places:
                place = max(places, key=lambda each: (bool(self.joined[each] == _EMPTY), float(self.win_rates()[each])))
                self.actors[place].load_state_dict(actor.state_dict())
                self.joined[place], self.races[place], self.wins[place] = self.round, 0, 0
        self._set_odds()
        self.races *= _REMEMBERED
        self.wins *= _REMEMBERED

    def win_rates(self) -> Tensor:
        """Return the learner's against each member, which is a half before any race."""
        return (self.wins + 1) / (self.races + 2)

    def names(self) -> dict[int, str]:
        """Return the name of each member that is present, by its place."""
        kinds = ["self"] * self.settings.selves + ["exploiter"] * self.settings.exploiters
        rounds = enumerate(zip(kinds, self.joined.tolist(), strict=False))
        names = {place: f"{kind} {joined}" for place, (kind, joined) in rounds if joined != _EMPTY}
        return names | dict(enumerate(map(str, self.settings.drivers), start=len(kinds)))

    def _set_odds(self) -> None:
        self.odds.copy_(((1 - self.win_rates()).square() + _LEAST_ODDS) * (self.joined != _EMPTY))
