"""`gt-race dataset`: record drivers' races for offline learning."""

import functools
import itertools
from typing import Annotated

import typer

from gt_race_env.cli.common import TRACK_HELP, in_progress
from gt_race_env.core.options import MAX_LAPS, VectorOptions, read_options
from gt_race_env.errors import RaceError
from gt_race_env.race.state import MAX_CARS
from gt_race_env.running.dataset import MAX_RACES, write_dataset

_DRIVER_HELP = (
    "builtin, random, a pace, a style, or a policy's name or file. Repeat it for several; the cars take them in turn."
)


def dataset(
    dataset_id: Annotated[str, typer.Argument(help="Minari's name for it, such as gt_race/duel/builtin-v0.")],
    driver: Annotated[list[str] | None, typer.Option(help=_DRIVER_HELP, show_default="builtin")] = None,
    races: Annotated[int, typer.Option(min=1, max=MAX_RACES, help="Each gives an episode for each car.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="The first race's seed.")] = 0,
    task: Annotated[str | None, typer.Option(help="A named task, such as duel-v0.")] = None,
    split: Annotated[str | None, typer.Option(help="The task's conditions: train (the default) or test.")] = None,
    discrete: Annotated[bool, typer.Option("--discrete", help="Drive with, and store, discrete actions.")] = False,
    track: Annotated[str | None, typer.Option(help=TRACK_HELP)] = None,
    cars: Annotated[int | None, typer.Option(min=1, max=MAX_CARS, help="How many cars are recorded.")] = None,
    bots: Annotated[int | None, typer.Option(min=0, max=MAX_CARS - 1, help="How many others race.")] = None,
    laps: Annotated[int | None, typer.Option(min=1, max=MAX_LAPS, help="Laps to a chequered flag.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="The time limit of a race, in steps.")] = None,
) -> None:
    """Write a Minari dataset of any drivers' races, with reference scores."""
    given: dict[str, object] = {"task": task, "split": split, "track": track}
    given |= {"num_cars": cars, "bots": bots, "laps": laps, "max_cycles": steps}
    options = {name: value for name, value in given.items() if value is not None}
    options |= {"continuous_actions": False} if discrete else {}
    drivers, count = driver or ["builtin"], read_options(VectorOptions, **options).num_cars
    if len(drivers) > count:
        raise RaceError(f"There are {len(drivers)} drivers for {count} cars.")
    drivers = list(itertools.islice(itertools.cycle(drivers), count))
    progress = functools.partial(in_progress, description="Racing")
    print(f"Dataset: {write_dataset(dataset_id, drivers, races, seed=seed, progress=progress, **options)}")
