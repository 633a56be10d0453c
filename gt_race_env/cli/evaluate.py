"""gt-race evaluate."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gt_race_env.cli.common import in_progress
from gt_race_env.errors import RaceError
from gt_race_env.files import write_by_default

if TYPE_CHECKING:
    from gt_race_env.benchmark.suite.definition import Suite
    from gt_race_env.benchmark.suite.lineups import Lineup
    from gt_race_env.benchmark.suite.scorecard import Scorecard

_GUESSABLE = 20  # characters
WORKERS = min(os.cpu_count() or 1, 4)

Quick = Annotated[bool, typer.Option("--quick", help="A short suite. It is never ranked with the full one.")]
Workers = Annotated[int, typer.Option(min=1, max=256, help="Processes that score side by side.")]
Seed = Annotated[
    str | None,
    typer.Option(envvar="GT_RACE_UNSEEN_SEED", help="Any text, which seeds the unseen circuits and the starts."),
]


def evaluate(
    policy: Annotated[
        str,
        typer.Argument(help="An ONNX file, a run's or an entry's folder, a shipped policy, builtin or builtin:PACE."),
    ],
    quick: Quick = False,
    seed: Seed = None,
    out: Annotated[Path | None, typer.Option(help="Where to write the scorecard. Default: scorecard.json.")] = None,
    workers: Workers = WORKERS,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scorecard as JSON.")] = False,
) -> None:
    """Score a policy on the benchmark suite."""
    from gt_race_env.benchmark.leaderboard.entries import find_lineup

    if out and (out.is_dir() or out.suffix.lower() != ".json"):
        raise RaceError(f"--out must name a .json file, not {out}.")
    if out and out.exists() and _what_is_scored(out) is None:
        raise RaceError(f"{out} exists, and is not a scorecard. Choose another --out.")
    card = score_guarded(chosen_suite(quick, seed), *find_lineup(policy), workers)
    if out:
        card.save(out)
    else:
        out = write_by_default(Path("scorecard.json"), card.save, lambda path: _what_is_scored(path) == card.subject)
    if as_json:
        print(out.read_text("utf-8"), end="")
    else:
        print_scorecard(card)
        print(f"Scorecard: {out}")


def _what_is_scored(path: Path) -> object:
    from gt_race_env.benchmark.suite.scorecard import load_scorecard

    try:
        return load_scorecard(path).subject
    except RaceError:
        return None


def chosen_suite(quick: bool, seed: str | None) -> "Suite":
    from gt_race_env.benchmark.suite.definition import PUBLIC_SEED, make_suite

    seed = (seed or "").strip() or PUBLIC_SEED
    if seed != PUBLIC_SEED and len(seed) < _GUESSABLE:
        print(f"Note: a seed of under {_GUESSABLE} characters is no secret. It can be guessed.", file=sys.stderr)
    return make_suite(quick, seed)


def score_guarded(suite: "Suite", name: str, lineup: "Lineup", workers: int) -> "Scorecard":
    from gt_race_env.benchmark.suite.evaluation import score_in_workers

    return score_in_workers(suite, name, lineup, workers, lambda heats: in_progress(heats, "Racing", len(suite.heats)))


def print_scorecard(card: "Scorecard") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from gt_race_env.benchmark.suite.definition import EVENTS

    headings = ("Event", "Score", "Done", "Valid", "Best, s", "To par", "SD, s")
    table = Table(*headings, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for column in table.columns[2:]:
        column.justify = "right"
    notes = []
    for event, result in card.events.items():
        table.add_row(EVENTS[event], f"{result.score:.3f}", style="bold")
        for name, heat in result.heats.items():
            cells = [(heat.finished, ".0%"), (heat.valid, ".0%"), (heat.best_lap, ".2f"), (heat.gap_to_par, "+.1%")]
            texts = (
                "-" if value is None else format(value, style) for value, style in [*cells, (heat.lap_deviation, ".2f")]
            )
            table.add_row(f"  {name}", f"{heat.score:.3f}", *texts)
            if heat.position is not None:
                notes.append(f"Races, {name} grid: mean position {heat.position:.1f}, {heat.faults:.2f} faults a race.")
    table.add_section()
    table.add_row("Overall", f"{card.overall:.3f}", style="bold")
    print(f"{card.policy}, {card.suite}")
    print(f"Sees: {', '.join(card.observation) or 'no observation; it is scripted'}")
    Console(markup=False, emoji=False, highlight=False).print(table)
    print(*notes, "Brackets hold 95% bootstrap intervals over runs.", sep="\n")
