"""The env's named tasks, such as duel-v0."""

from typing import Any

import gt_race_env
from gt_race_baselines.config.schema import Settings
from gt_race_baselines.tasks.base import Candidate, Curriculum, Group
from gt_race_baselines.tasks.lapping import DRAWN_BOTS, LapTask
from gt_race_baselines.tasks.results import Result, evaluation_options
from gt_race_env import Policy
from gt_race_env.benchmark import evaluate_task


class NamedTask(LapTask):
    """It is evaluated under the task's training conditions, and only tested under those that are held out.

    A league needs bots. So where the task has none, half of the races give it the second half of their cars.
    """

    def __init__(self, settings: Settings) -> None:
        self.name, self.overrides = settings.task, evaluation_options(settings.env)
        super().__init__(settings, rules={"task": self.name})
        self.league_options: dict[str, Any] = {}
        if settings.agent.has_league and not self.role and self.cars > 1 and len(set(self.teams)) != 1:
            own = self.cars // 2
            self.league_options = DRAWN_BOTS | {"num_cars": own, "bots": self.cars - own, "teams": self.teams or None}

    def groups(self, count: int) -> list[Group]:
        if not self.league_options:
            return super().groups(count)
        races = max(count // 2, 1)
        return [Group(races, self.cars), Group(2 * races, self.league_options["num_cars"], "league")]

    def vector_envs(self, count: int, curriculum: Curriculum) -> list[Any]:
        kinds = zip(self.groups(count), (self.options, self.options | self.league_options), strict=False)
        return [gt_race_env.vector_env(group.races, **options) for group, options in kinds]

    def evaluate(self, policy: Policy, episodes: int, seed: int, final: bool = False) -> Candidate:
        split = "test" if final else "train"
        scored = evaluate_task(policy, self.name, split=split, races=episodes, seed=seed, **self.overrides)
        score, mean_return = scored.score.value, scored.mean_return.value
        return Candidate(
            policy.model, Result(score=score, mean_return=mean_return, episodes=scored.races, task=self.name)
        )
