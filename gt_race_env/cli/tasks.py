"""`gt-race tasks`: list the named tasks, or measure how well they test a driver."""

from typing import Annotated

import msgspec
import typer

from gt_race_env.cli.common import JsonOption, SplitOption, in_progress
from gt_race_env.core.tasks.definitions import TASKS, find_task
from gt_race_env.errors import RaceError


def tasks(
    names: Annotated[list[str] | None, typer.Argument(help="The tasks. Default: all.", show_default=False)] = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="Score a spread of drivers, and say how often the cars meet.")
    ] = False,
    policy: Annotated[list[str] | None, typer.Option(help="Also measure this policy, as it is and blind.")] = None,
    split: SplitOption = None,
    races: Annotated[int | None, typer.Option(min=1, help="Races in each match. Default: 32.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the named tasks, or measure them."""
    chosen = [find_task(name) for name in names or TASKS]
    if not measure:
        if policy or split or races:
            raise RaceError("--policy, --split and --races need --measure.")
        summaries = {task.name: task.summary for task in chosen}
        lines = (f"{name:16} {summary}" for name, summary in summaries.items())
        print(msgspec.json.encode(summaries).decode() if as_json else "\n".join(lines))
        return
    from gt_race_env.benchmark.tasks import validity

    figures = [validity.measure(task, policy or (), split or "test", races) for task in in_progress(chosen, "Racing")]
    if as_json:
        print(msgspec.json.encode(figures).decode())
        return
    for each in figures:
        print(f"{each.task}: the rank correlation of return and score is {each.rank_correlation:.2f}")
        for driver, share in each.in_view.items():
            print(f"  Under {driver}, another car is in view on {share:.0%} of the steps")
        width = max(len(score.driver) for score in each.scores)
        for score in each.scores:
            print(f"  {score.driver:{width}}  score {score.score:z.3f}  return {score.mean_return:z.1f}")
