"""The tests that policies take: flying laps, races from the back of the grid, and races against one another."""

import collections
import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import gt_race_env
from gt_race_baselines.tasks.base import Situation
from gt_race_baselines.tasks.results import Result
from gt_race_env.running import Race, drive, run_races, time_trials

FIELD = 20  # cars
FULL_PACE = ("racer", "cautious", "aggressive")  # each bot draws one, which makes every seed a different race
MISTAKES = ("car_contact", "off_course", "wall_contact")
_LOOK_BACK_SECONDS = 3  # a restart is from 2 to 3 s before the mistake
_SLOWEST_PACE = 1 / 3  # of par speed, so that no race waits for a policy that cannot drive yet


def races_for(count: int, options: dict[str, Any]) -> int:
    """Return at least `count`, so that each circuit that the env options list gets as many races as the others."""
    tracks = options.get("track")
    circuits = len(tracks) if isinstance(tracks, list | tuple) and tracks else 1
    return math.ceil(count / circuits) * circuits


def time_laps(driver: Any, count: int, seed: int, **options: Any) -> Result:
    """Sum up about `count` time trials of one flying lap."""
    trials = time_trials(driver, races_for(count, options), laps=1, seed=seed, **options)
    par = float(np.mean([trial.par_time for trial in trials]))
    # Over several circuits, as if each had the mean par.
    clean = [trial.lap_times[0] * par / trial.par_time for trial in trials if trial.finished and trial.laps_valid[0]]
    return Result(
        score=float(np.mean([trial.score for trial in trials])),
        mean_return=float(np.mean([trial.total_reward for trial in trials])),
        episodes=len(trials),
        par_time=par,
        finished_laps=sum(trial.finished for trial in trials),
        valid_laps=len(clean),
        lap_time=float(np.mean(clean)) if clean else None,
        lap_time_std=float(np.std(clean, ddof=1)) if len(clean) > 1 else None,
    )


def from_the_back(cars: int = 1) -> list[str]:
    """Return a full grid with the driven cars last."""
    return [f"bot_{index}" for index in range(FIELD - cars)] + [f"car_{index}" for index in range(cars)]


def _field(grid: Sequence[str]) -> dict[str, Any]:
    bots = sum(name.startswith("bot_") for name in grid)
    return {"num_cars": len(grid) - bots, "bots": bots, "start": "grid", "bot_population": FULL_PACE if bots else None}


def race_from(grid: Sequence[str], drivers: Any, count: int, seed: int, **options: Any) -> list[Race]:
    """Run about `count` races from a standing start. `grid` names the cars from pole back."""
    count, start, options = races_for(count, options), {"grid": list(grid)}, options | _field(grid)
    return run_races(drivers, count, seed=seed, reset_options=start, slowest_pace=_SLOWEST_PACE, **options)


def race_and_find_mistakes(
    grid: Sequence[str], driver: Any, count: int, seed: int, **options: Any
) -> tuple[list[dict[str, Any]], list[Situation]]:
    """Race one car as `race_from` does. Return its results, and all cars' places a moment before each mistake."""
    count = races_for(count, options)
    with contextlib.closing(gt_race_env.vector_env(count, autoreset_mode="Disabled", **options | _field(grid))) as env:
        env.reset(seed=seed, options={"grid": list(grid)})
        rate, mistakes = env.observation_spec["decision_hz"], []
        recent = [collections.deque([env.placements(race)], _LOOK_BACK_SECONDS) for race in range(count)]
        for number, step in enumerate(drive(env, driver, _SLOWEST_PACE), start=1):
            racing = step.infos["active"] & ~(step.terminations | step.truncations)
            for race in np.flatnonzero(racing & np.any([step.infos[kind] for kind in MISTAKES], axis=0)).tolist():
                if len(recent[race]) == _LOOK_BACK_SECONDS:
                    mistakes.append(recent[race][0])
                recent[race].clear()  # what follows a mistake is part of it
            if number % rate == 0:
                for race in np.flatnonzero(racing).tolist():
                    recent[race].append(env.placements(race))
        return [car for race in range(count) for car in env.results(race) if car["name"] == "car_0"], mistakes


def column(races: Sequence[Race], field: str, *cars: str) -> np.ndarray:
    """Return a field of the results, by race and named car."""
    return np.array([[race.result(car)[field] for car in cars] for race in races])


def head_to_head(drivers: Sequence[Any], rounds: int, seed: int, **options: Any) -> np.ndarray:
    """Return each driver's mean position, when all start from the back of one field and take each slot in turn."""
    size, positions = len(drivers), []
    grid = from_the_back(size)
    for turn in range(size):
        seats = np.roll(grid[-size:], turn).tolist()
        races = race_from(grid[:-size] + seats, list(drivers), rounds, seed, **options)
        positions.append(column(races, "position", *grid[-size:]))
    return np.concatenate(positions).mean(0)
