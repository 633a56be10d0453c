"""Recording any drivers' races as a Minari dataset, for offline learning."""

import contextlib
import dataclasses
import itertools
import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gt_race_env import checks
from gt_race_env.core.drivers import BUILT_IN, Random, label_of, load_drivers
from gt_race_env.core.options import VectorOptions, read_options
from gt_race_env.envs.vector import VectorRaces, vector_env
from gt_race_env.errors import RaceError
from gt_race_env.extras import require
from gt_race_env.files import naming
from gt_race_env.running.runner import drive
from gt_race_env.versions import ENV_VERSION, INTERFACE_VERSION

DATASET_VERSION = 1  # of what we add to Minari's metadata
REFERENCE_RACES = 32
MAX_RACES = 10_000_000
_CARS_AT_ONCE = 64  # their steps are held in memory until their races end


class _Episode(NamedTuple):
    data: dict[str, Any]  # the fields of Minari's EpisodeBuffer
    place: dict[str, int]  # its race, its car and the race's step at which it began


def write_dataset(
    dataset_id: str,
    drivers: Any,
    num_races: int = 100,
    *,
    seed: int = 0,
    progress: Callable[[range], Iterable[int]] = iter,
    **options: Any,
) -> Path:
    """Run races, write each driven car's episodes to a new dataset in Minari's folder, and return its path.

    Args:
        dataset_id: Minari's name for it, such as "gt_race/club/builtin-v0". An existing one is never replaced.
        drivers: One driver for all the driven cars, or a list with one for each driven car of a race.
        num_races: How many races to run.
        seed: Race `i` is seeded with `seed + i`.
        progress: Wraps the loop over batches of races, as a progress bar does.
        **options: Those of `vector_env`.
    """
    minari = require("minari", "dataset")
    require("h5py", "dataset")
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    namespace, target = _new_place(dataset_id)
    checks.whole_number("num_races", num_races, 1, MAX_RACES)
    checks.whole_number("seed", seed, 0, 2**62)
    with _env(num_races, options) as env, naming(target):
        given = checks.one_each("drivers", drivers, env.batch.driven, "driven cars")
        loaded, names = load_drivers(given), list(map(label_of, given))
        target.parent.mkdir(parents=True, exist_ok=True)
        # Minari writes in place, so this is made in a hidden folder, which it does not list, and then moved.
        with tempfile.TemporaryDirectory(prefix=".gt-race-", dir=target.parent) as scratch:
            draft, stored = Path(scratch, "dataset"), _as_json(options)
            draft.mkdir()
            spaces = env.single_observation_space, env.single_action_space
            storage = MinariStorage.new(draft / "data", *spaces, _env_spec(env, stored), jpeg_encoding=False)
            for first in progress(range(0, num_races, env.num_races)):
                episodes, written = list(_episodes(env, loaded, seed, first, num_races)), storage.total_episodes
                storage.update_episodes(EpisodeBuffer(**episode.data) for episode in episodes)
                storage.update_episode_metadata(
                    [each.place for each in episodes], range(written, storage.total_episodes)
                )
            ours = {"version": DATASET_VERSION, "env_version": ENV_VERSION, "seed": int(seed), "options": stored}
            storage.update_metadata(
                {
                    "dataset_id": dataset_id,
                    "minari_version": minari.__version__,
                    "algorithm_name": ", ".join(dict.fromkeys(names)),
                    "description": f"{num_races} races in gt-race-env, with an episode for each driven car.",
                    "gt_race_env": ours | {"car_names": env.car_names, "drivers": names},
                    **_reference_scores(options),
                }
            )
            _new_place(dataset_id)  # once more, for the message: a folder that holds anything cannot be renamed over
            draft.rename(target)
    if namespace is not None and namespace not in minari.namespace.list_local_namespaces():
        minari.namespace.create_namespace(namespace)
    return target


def _new_place(dataset_id: str) -> tuple[str | None, Path]:
    """The dataset's namespace, and its folder, which must not exist."""
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        namespace, _, _ = parse_dataset_id(dataset_id)
    except TypeError, ValueError:
        raise RaceError(
            f'A dataset\'s id has letters, digits, "_", "-" and "/", and ends in a version, as "gt_race/builtin-v0" '
            f"does. {dataset_id!r} is not one."
        ) from None
    folder = get_dataset_path(dataset_id)
    if folder.exists() or folder.is_symlink():
        raise RaceError(f"{folder} exists. Choose another id or version, or remove it with: minari delete {dataset_id}")
    return namespace, folder


def _env(num_races: int, options: dict[str, Any]) -> contextlib.closing[VectorRaces]:
    """An env for some of the races at a time. Each batch deals a list of tracks whole."""
    settings = read_options(VectorOptions, **options)
    tracks = len(checks.as_list(settings.track)) or 1
    size = tracks * max(1, min(num_races, _CARS_AT_ONCE // settings.num_cars) // tracks)
    options = options | {"autoreset_mode": "Disabled"}
    return contextlib.closing(vector_env(size, **options))


def _episodes(env: VectorRaces, drivers: list[Any], seed: int, first: int, num_races: int) -> Iterator[_Episode]:
    """Run the batch of races that begins with number `first`, and yield each car's episodes."""

    def state(observations: Any, infos: dict[str, Any]) -> dict[str, Any]:
        return {"observations": observations, "infos": {key: infos[key] for key in env.batch.reporter.info_keys}}

    starts, after, taken = {0: state(*env.reset(seed=seed + first))}, [], []
    for step in drive(env, _reseeded(drivers, seed + first)):
        after.append(state(step.observations, step.infos))
        taken.append({key: getattr(step, key) for key in ("actions", "rewards", "terminations", "truncations")})
        if step.infos["respawn"].any():  # those cars are back already, and an empty mask shows what they now see
            starts[len(taken)] = state(*env.reset(options={"reset_mask": np.zeros(env.num_envs, bool)}))
    states, steps = _each(_stack, *after), _each(_stack, *taken)
    ending = states["infos"]["active"] & (steps["terminations"] | steps["truncations"])

    def cut(slot: int, begin: int, end: int) -> dict[str, Any]:
        seen = _each(
            lambda start, rest: np.concatenate([start[None, slot], rest[begin:end, slot]]), starts[begin], states
        )
        return seen | _each(lambda values: values[begin:end, slot], steps)

    for slot in range(min(env.num_envs, (num_races - first) * env.batch.driven)):
        race, car = divmod(first * env.batch.driven + slot, env.batch.driven)
        for begin, end in itertools.pairwise([0, *(np.flatnonzero(ending[:, slot]) + 1).tolist()]):
            yield _Episode(
                cut(slot, begin, end) | {"seed": seed + race}, {"race": race, "car": car, "first_step": begin}
            )


def _reference_scores(options: dict[str, Any]) -> dict[str, float]:
    """The mean returns of the random and the built-in driver, in races that are the same for every dataset."""
    with _env(REFERENCE_RACES, options) as env:
        judged = np.ones(env.batch.driven, bool)
        if env.batch.options.zero_sum:  # where the mean over all cars says nothing, one side meets the built-in driver
            sides = (env.batch.teams or env.car_names)[: env.batch.driven]
            judged = np.array([side == sides[0] for side in sides])
        lineups = (load_drivers([name if each else BUILT_IN for each in judged]) for name in ("random", BUILT_IN))
        low, high = (
            np.array(
                [
                    episode.data["rewards"].sum()
                    for first in range(0, REFERENCE_RACES, env.num_races)
                    for episode in _episodes(env, drivers, 0, first, REFERENCE_RACES)
                    if judged[episode.place["car"]]
                ]
            )
            for drivers in lineups
        )
    if high.mean() <= low.mean():
        logging.getLogger("gt_race_env").warning("No reference scores: the built-in driver earns no more than random.")
        return {}
    return {"ref_min_score": low.mean(), "ref_max_score": high.mean(), "num_episodes_average_score": len(high)}


def _reseeded(drivers: list[Any], seed: int) -> list[Any]:
    """The random driver would otherwise repeat its actions in every batch."""
    random = Random(seed)
    return [random if isinstance(driver, Random) else driver for driver in drivers]


def _env_spec(env: VectorRaces, options: dict[str, Any] | None) -> gymnasium.envs.registration.EnvSpec | None:
    """What Minari's `recover_environment` makes. A Gymnasium env drives one car."""
    if options is None or env.batch.driven > 1:
        return None
    kwargs = {name: value for name, value in options.items() if name not in ("num_threads", "autoreset_mode")}
    return dataclasses.replace(gymnasium.spec(f"GTRace-v{INTERFACE_VERSION}"), kwargs=kwargs)


def _as_json(options: dict[str, Any]) -> dict[str, Any] | None:
    """None if they hold functions or other objects."""
    try:
        return json.loads(json.dumps(options))
    except TypeError:
        return None


def _each(function: Callable[..., np.ndarray], *trees: Any) -> Any:
    """Apply a function to the matching arrays of nested dicts."""
    if isinstance(trees[0], dict):
        return {key: _each(function, *(tree[key] for tree in trees)) for key in trees[0]}
    return function(*trees)


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return np.stack(arrays)
