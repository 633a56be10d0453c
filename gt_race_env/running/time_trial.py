"""Flying laps alone, and their one score. The suite uses both, so a change here needs a new SUITE_VERSION."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gt_race_env import checks
from gt_race_env.core.options import MAX_LAPS
from gt_race_env.core.seeds import MAX_SEED
from gt_race_env.envs.vector import VectorRaces
from gt_race_env.race.results import Race
from gt_race_env.running.runner import run_races

SLOWEST_PACE = 1 / 3  # of par speed
_RUN_UP = (400.0, 900.0)  # m from the start to the line
_START_LANE = 0.5  # of the room to the edge
_START_PACE = (0.6, 0.8)  # of the safe speed
_ALONE: dict[str, Any] = {
    **{"num_cars": 1, "bots": 0, "team_reward": 0.0, "zero_sum": False, "split": "train"},
    **dict.fromkeys(("task", "scenario", "restarts", "bot_drivers", "bot_population")),
    **dict.fromkeys(("car_names", "teams", "reward_by_team")),
}


class TimeTrial(NamedTuple):
    """One car's flying laps."""

    score: float  # `time_trial_score`, or 0 if it did not finish
    finished: bool
    par_time: float  # s
    lap_times: list[float]  # s, without the run-up
    laps_valid: list[bool]
    penalty: float  # s
    total_reward: float  # with the run-up


def time_trial_score(par_time: float, lap_times: Sequence[float], valid: Sequence[bool], penalty: float) -> float:
    """Return the score of a finished run, which is 1 for clean laps at par.

    Half of it is for the best valid lap, and half for keeping up that pace without penalties.

    Args:
        par_time: The reference lap, in seconds.
        lap_times: Each flying lap, in seconds.
        valid: Whether each of them was valid.
        penalty: The run's penalties, in seconds.
    """
    best = max((par_time / time for time, clean in zip(lap_times, valid, strict=True) if clean), default=0.0)
    sustained = par_time / (statistics.fmean(lap_times) + penalty / len(lap_times))
    return (best + sustained) / 2


def time_trials(driver: Any, runs: int = 16, *, laps: int = 3, seed: int = 0, **options: Any) -> list[TimeTrial]:
    """Time a driver alone, from seeded moving starts 400 to 900 m before the line, as the leaderboard does.

    A car is retired if it falls 50 s behind a pace car that runs at a third of par speed.

    Args:
        driver: Any driver.
        runs: How many time trials to run side by side. A list of tracks is dealt to them in turn.
        laps: The flying laps of each.
        seed: Picks the starts and any noise.
        **options: Those of `vector_env`. Any that add other cars or choose the start are ignored.
    """

    def flying_start(env: VectorRaces, run: int) -> dict[str, Any]:
        random = np.random.default_rng([seed, run])
        s, lane = env.tracks[run].length - random.uniform(*_RUN_UP), random.uniform(-_START_LANE, _START_LANE)
        return {"cars": [{"s": s, "lane": lane, "pace": random.uniform(*_START_PACE)}]}

    races = run_races(
        [driver],
        runs,
        seed=checks.whole_number("seed", seed, 0, MAX_SEED) % 2**62,
        reset_options=lambda env: [flying_start(env, run) for run in range(runs)],
        slowest_pace=SLOWEST_PACE,
        laps=checks.whole_number("laps", laps, 1, MAX_LAPS - 1) + 1,  # the run-up counts as one
        **options | _ALONE,
    )
    return list(map(_read_trial, races))


def _read_trial(race: Race) -> TimeTrial:
    car = race.result()
    finished, timed = car["status"] == "finished", (car["lap_times"][1:], car["laps_valid"][1:], car["penalty"])
    score = time_trial_score(race.par_time, *timed) if finished else 0.0
    return TimeTrial(score, finished, race.par_time, *timed, float(race.returns[0]))
