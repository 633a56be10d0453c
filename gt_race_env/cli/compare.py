"""gt-race compare."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gt_race_env.extras import require
from gt_race_env.files import write_output

if TYPE_CHECKING:
    from gt_race_baselines.comparison import Comparison
    from gt_race_baselines.world_model.comparison import Comparison as ExplorationComparison


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders made by gt-race train or explore.")],
    out: Annotated[Path | None, typer.Option(help="Where to draw the curves. Default: learning-curves.png.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Compare runs. Those that differ only in their seed count as one method."""
    for module in ("matplotlib", "filelock"):
        require(module, "train")
    import msgspec

    from gt_race_baselines import comparison, curves, runs
    from gt_race_baselines.world_model import comparison as exploring
    from gt_race_baselines.world_model.record import ExplorationRecord

    steps: tuple[Any, ...] = runs.Record, comparison.compare_methods, curves.draw_curves, _print_training
    if runs.command_of(folders[0]) == ExplorationRecord.COMMAND:
        steps = ExplorationRecord, exploring.compare_methods, exploring.draw_curves, _print_exploration
    kind, compare_methods, draw_curves, print_tables = steps

    methods, unfinished = comparison.read_methods(folders, kind)
    for folder in unfinished:
        print(f"Left out {folder}, which has not finished.", file=sys.stderr)
    figures = compare_methods(methods)
    subject = ("compare", sorted(folder.parts for folder in folders))
    out = write_output(out, Path("learning-curves.png"), subject, lambda path: draw_curves(methods, path))
    if as_json:
        print(msgspec.json.encode(figures).decode())
        return
    print_tables(figures)
    print("Brackets hold 95% bootstrap intervals over seeds.")
    if any(len(seeds) == 1 for seeds in methods.values()):
        print("A method with one seed has no interval, and its rank may be luck.")
    print(f"Learning curves: {out}")


def _print_training(comparison: "Comparison") -> None:
    scores = [
        (
            row.name,
            str(len(row.seeds)),
            format(row.score, ".3f"),
            *([] if row.faults is None else [f"{row.faults:.2f}"]),
            _shown(row.lap_time, ".2f"),
            _shown(row.valid_share, ".0%"),
            f"{row.steps:,.0f}",
            f"{row.cpu_seconds / 60:.1f}",
        )
        for row in comparison.methods
    ]
    racing = comparison.methods[0].faults is not None
    score = "Places gained (IQM)" if racing else "Score (IQM)"
    _print_table(("Method", "Seeds", score, *["Faults"] * racing, "Lap, s", "Valid", "Steps", "CPU, min"), scores)
    pairs = [(pair.method, pair.against, format(pair.probability, ".2f")) for pair in comparison.pairs]
    _print_table(("Method", "Against", "Probability of a better run"), pairs)


def _print_exploration(comparison: "ExplorationComparison") -> None:
    rows = comparison.methods
    _print_table(
        ("Method", "Reconstruction error", "Five-step error"),
        [(row.name, f"{row.reconstruction_error:.2e}", f"{row.prediction_error:.2e}") for row in rows],
    )
    _print_table(
        ("Method", "Foreground ARI", "Steps with a contact"),
        [(row.name, f"{row.foreground_ari:.3f}", f"{row.contact_share:.1%}") for row in rows],
    )
    _print_table(
        ("Method", "Seeds", f"Updates to {comparison.target_error:.2e}", "Steps", "CPU, min"),
        [
            (
                row.name,
                str(len(row.seeds)),
                _shown(row.updates_to_target, ".0f"),
                f"{row.steps:,.0f}",
                f"{row.cpu_seconds / 60:.1f}",
            )
            for row in rows
        ],
    )
    pairs = [(pair.method, pair.against, _shown(pair.speed_up, ".2f")) for pair in comparison.pairs]
    _print_table(("Method", "Against", "Times as fast to that error"), pairs)
    print("That error is the median run's, halfway through. Updates are counted in whole phases.")
    print("A dash means that a run never reached it or, for a pair, did so in the first phase.")


def _shown(value: Any, style: str) -> str:
    return "-" if value is None else format(value, style)


def _print_table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    if rows:
        Console(markup=False, emoji=False, highlight=False).print(table)
