"""Racing other cars: GT Sophy's mix of scenarios, or the overtaking curriculum of Song et al. (2021)."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

import gt_race_env
from gt_race_baselines.config.schema import Settings
from gt_race_baselines.tasks import evaluation
from gt_race_baselines.tasks.base import Candidate, Curriculum, Situation
from gt_race_baselines.tasks.lapping import LapTask, one_track
from gt_race_baselines.tasks.results import FIELD_OPTIONS, Result, evaluation_options
from gt_race_env import Policy, RaceError

COLLISION_TERMS = ("collision", "rear_end", "unsporting")
EVALUATION_LAPS, TEST_LAPS = 1, 3
_LAPS_TIMED = 16
_FIXED_OPTIONS = ("num_cars", "num_races", "autoreset_mode", "observation", "observation_options")
_WHILE_NO_RESTARTS = {"traffic_7": 1e-9}  # also makes room for seven bots
_RESTART_BOTS = 7
_MOST_RESTARTS = 200

# A candidate stays in the running if it is within these of the best one left.
_LAP_TIME_MARGIN = 0.03  # of par
_VALID_SHARE_MARGIN = 0.25
_FAULT_MARGIN = 0.15  # at-fault contacts a lap
_FINALISTS, _FINAL_ROUNDS = 4, 3


class RaceTask(LapTask):
    """QR-SAC has an env and a replay table for each scenario. SB3's algorithms get the mix in one env."""

    keeps_candidates = True

    def __init__(self, settings: Settings) -> None:
        if given := [name for name in (*FIELD_OPTIONS, "scenario") if name in settings.env]:
            raise RaceError(f"A racing task makes its own field. Use the racing settings, not env.{given[0]}.")
        if given := [name for each in settings.racing.conditions for name in each if name in _FIXED_OPTIONS]:
            raise RaceError(f"racing.conditions cannot change {given[0]}.")
        super().__init__(settings, traffic=True)
        self.racing = settings.racing
        self.cars = self.racing.cars
        self.scenarios = {name: share for name, share in self.racing.scenarios.items() if share}
        if "restart" in self.scenarios and evaluation.races_for(1, self.options) > 1:
            del self.scenarios["restart"]  # a situation belongs to one circuit
        if not self.scenarios:
            raise RaceError("Give at least one of racing.scenarios a share above 0.")
        self.shares = [*self.scenarios.values(), *[self.racing.condition_share] * len(self.racing.conditions)]
        with contextlib.closing(gt_race_env.vector_env(**one_track(self._options(self.racing.scenarios)))) as env:
            self.length = env.track.length

    def vector_envs(self, count: int, curriculum: Curriculum) -> list[Any]:
        earlier = [Policy(model, f"earlier {number}") for number, model in enumerate(curriculum.opponents)]
        options = [self._options({name: 1.0}, earlier, curriculum.restarts) for name in self.scenarios]
        options += [self._options({"alone": 1.0}) | condition for condition in self.racing.conditions]
        return [gt_race_env.vector_env(races, **own) for races, own in zip(self.split(count), options, strict=True)]

    def training_options(self, count: int) -> dict[str, Any]:
        return self._options(self.scenarios)

    def _options(
        self, mix: dict[str, float], earlier: Sequence[Any] = (), restarts: Sequence[Situation] = ()
    ) -> dict[str, Any]:
        options = self.options | {"num_cars": self.cars, "scenario": mix}
        if "restart" in mix:
            options |= {"scenario": _WHILE_NO_RESTARTS | mix, "restarts": list(restarts)}
        if set(mix) != {"alone"}:
            options["bot_population"] = [*self.racing.opponents, *earlier]
        return options

    def curriculum(self, progress: float, candidates: Sequence[Candidate]) -> Curriculum:
        able = [candidate.model for candidate in candidates if candidate.result.valid_laps]
        picks = np.linspace(0, len(able) - 1, min(len(able), self.racing.earlier_policies)).round().astype(int)
        restarts = [situation for candidate in candidates for situation in candidate.mistakes]
        return Curriculum(0, len(candidates), [able[pick] for pick in picks], restarts[-_MOST_RESTARTS:])

    def evaluate(self, policy: Policy, episodes: int, seed: int, final: bool = False) -> Candidate:
        """Time flying laps alone, then race from the back of a full field."""
        alone = super().evaluate(policy, _LAPS_TIMED, seed, final).result
        laps = TEST_LAPS if final else EVALUATION_LAPS
        options = evaluation_options(self.options) | {"laps": laps}
        races, mistakes = evaluation.race_and_find_mistakes(
            evaluation.from_the_back(), policy, episodes, seed, **options
        )
        position, faults = np.mean([(race["position"], race["faults"]) for race in races], axis=0).tolist()
        gained = evaluation.FIELD - position
        result = msgspec.structs.replace(alone, score=gained, races=len(races), race_laps=laps, faults=faults)
        restarts = self._restarts(mistakes) if "restart" in self.scenarios and self.cars == 1 else ()
        return Candidate(policy.model, result, restarts)

    def _restarts(self, mistakes: list[Situation]) -> list[Situation]:
        """Each situation with only the nearest bots, unless cars overlap in it, as they may after a contact."""
        usable = []
        with contextlib.closing(gt_race_env.vector_env(**self._options({"restart": 1.0}))) as env:
            for own, *bots in mistakes:
                apart = np.abs([bot["s"] - own["s"] for bot in bots]) % self.length
                nearest = np.minimum(apart, self.length - apart).argsort()[:_RESTART_BOTS]
                situation = [own, *(bots[index] for index in nearest)]
                with contextlib.suppress(RaceError):
                    env.set_restarts([situation])
                    usable.append(situation)
        return usable

    def choose(self, candidates: Sequence[Candidate], seed: int) -> int:
        finalists = shortlist([candidate.result for candidate in candidates])
        if len(finalists) == 1:
            return finalists[0]
        policies = [Policy(candidates[index].model, "finalist") for index in finalists]
        options = evaluation_options(self.options) | {"laps": TEST_LAPS}
        return finalists[evaluation.head_to_head(policies, _FINAL_ROUNDS, seed, **options).argmin()]


def shortlist(results: Sequence[Result]) -> list[int]:
    """The results that pass the tests of lap time, clean laps and collisions in turn, most places gained first."""
    tests = (
        (lambda result: result.lap_time / result.par_time if result.lap_time else np.inf, _LAP_TIME_MARGIN),
        (lambda result: -result.valid_laps / result.episodes, _VALID_SHARE_MARGIN),
        (lambda result: result.faults / result.race_laps, _FAULT_MARGIN),
    )
    left = list(range(len(results)))
    for measure, margin in tests:
        best = min(measure(results[index]) for index in left)
        left = [index for index in left if measure(results[index]) <= best + margin]
    return sorted(left, key=lambda index: -results[index].score)[:_FINALISTS]


class CurriculumTask(RaceTask):
    """Drive alone; then overtake, with mild penalties for collisions; then with the full ones."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not isinstance(self.options.get("reward"), dict):
            raise RaceError("The curriculum changes the collision terms, so env.reward must give each term's weight.")
        self.scenarios, self.shares = {self.racing.curriculum_scenario: 1.0}, [1.0]
        alone, mild, strict = self.racing.stages
        # A run that starts from a time-trial policy has been through the first stage.
        lengths = np.array([0.0 if settings.start_from else alone, mild, strict])
        self.stage_ends = (np.cumsum(lengths) / lengths.sum())[:-1]

    def curriculum(self, progress: float, candidates: Sequence[Candidate]) -> Curriculum:
        return Curriculum(stage=int(np.searchsorted(self.stage_ends, progress, side="right")))

    def vector_envs(self, count: int, curriculum: Curriculum) -> list[Any]:
        options = self._options(self.scenarios if curriculum.stage else {"alone": 1.0})
        if curriculum.stage == 1:
            reward, share = options["reward"], self.racing.mild_collision_share
            options["reward"] = reward | {term: share * reward.get(term, 0.0) for term in COLLISION_TERMS}
        return [gt_race_env.vector_env(count, **options)]
