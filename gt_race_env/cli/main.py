"""The entry point: gathers the commands and turns a user's mistake into one message."""

import importlib.metadata
import os
import signal
import sys
import warnings

import typer

from gt_race_env.caches import user_cache
from gt_race_env.cli import dataset, evaluate, leaderboard, plot, race, replay, speed, submit, tasks, track
from gt_race_env.errors import RaceError
from gt_race_env.extras import MissingExtraError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(race.race)
app.command()(replay.replay)
app.command()(plot.plot)
app.add_typer(track.app, name="track")
app.command()(speed.speed)
app.command()(tasks.tasks)
app.command()(evaluate.evaluate)
app.command()(dataset.dataset)
app.command()(submit.submit)
app.command()(leaderboard.leaderboard)
for point in importlib.metadata.entry_points(group="gt_race.commands"):  # each a Typer, such as that of the baselines
    app.add_typer(point.load())


@app.callback()
def describe() -> None:
    """Race, train and compare drivers in gt-race-env."""


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that scratch files are removed
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    os.environ.setdefault("MPLCONFIGDIR", str(user_cache() / "matplotlib"))  # even training loads it, through SB3
    try:
        app()
    except (RaceError, OSError, MissingExtraError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
