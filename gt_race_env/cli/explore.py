"""gt-race explore."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gt_race_env.cli import running
from gt_race_env.cli.common import ReverseOption
from gt_race_env.extras import require


def explore(
    reward: Annotated[str | None, typer.Option(help="cai (the default), lbs, or none for random actions.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="The chance of a random action in place of the most rewarded. Default: 0.5.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the run. Default: runs/explore-REWARD-N.")] = None,
    track: Annotated[str | None, typer.Option(help="The circuit whose start line is the scene. Default: club.")] = None,
    reverse: ReverseOption = False,
    cars: Annotated[int | None, typer.Option(help="From 2 to 5, of which one is driven. Default: 3.")] = None,
    phases: Annotated[int | None, typer.Option(help="Stop after this many phases. Default: 40.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Stop after this long instead.")] = None,
    steps: Annotated[
        float | None, typer.Option(metavar="COUNT", help="Stop after this many env steps instead.")
    ] = None,
    clock: running.Clock = None,
    seed: running.Seed = None,
    settings_file: running.SettingsFile = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One setting, such as model.hidden=64.")
    ] = None,
    show_settings: running.ShowSettings = False,
    resume: running.Resume = False,
    as_json: running.AsJson = False,
) -> None:
    """Learn a world model with a slot for each car from images, exploring by an intrinsic reward."""
    import msgspec

    from gt_race_baselines.world_model.settings import make_exploration_settings, resumed_exploration_settings

    flags = {"reward": reward and reward.lower(), "epsilon": epsilon, "clock": clock, "seed": seed}
    flags |= {"phases": phases, "minutes": minutes, "steps": steps}
    scene = running.given({"track": track, "cars": cars})
    layers = running.settings_layers(settings_file, {}, assignments, flags | {"scene": scene or None})
    if reverse:
        layers.append(running.reversed_track(layers, "scene", "club"))
    if resume:
        require("filelock", "train")
        from gt_race_baselines.world_model.record import ExplorationRecord

        settings = resumed_exploration_settings(running.recorded_settings(out, ExplorationRecord), *layers)
    else:
        settings = make_exploration_settings(*layers)
    if show_settings:
        running.print_settings(settings)
        return

    running.require_training()
    require("matplotlib", "train")
    from gt_race_baselines.world_model import exploration
    from gt_race_baselines.world_model.pictures import PICTURE_FILES

    folder = running.choose_folder(out, f"explore-{settings.reward}")
    with running.progress("explore", folder, _results, "drawing the pictures") as report:
        if resume:
            budget = {"phases": settings.phases, "minutes": settings.minutes, "steps": settings.steps}
            record = exploration.resume(folder, report=report, **budget)
        else:
            record = exploration.explore(settings, folder, report=report)

    if as_json:
        print(msgspec.json.encode(record).decode())
    else:
        last = record.phases[-1]
        print(f"Explored for {record.spent}.")
        print(f"Held out: {last}.")
        print(
            f"Five-step errors to beat: {last.background_error:.2e} for the empty road, "
            f"{last.last_frame_error:.2e} for repeating the last frame."
        )
        print(f"Pictures: {', '.join(str(folder / name) for name in PICTURE_FILES)}")


def _results(record: Any) -> list[tuple[Any, Any]]:
    return [(phase.spent, phase) for phase in record.phases]
