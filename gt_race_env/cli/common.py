"""What several commands share."""

from collections.abc import Iterable
from typing import Annotated

import rich.progress
import typer
from rich.console import Console

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
TRACK_HELP = 'A shipped name, "generated:SEED", "realistic:SEED" or a track file.'
JsonOption = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]
ReverseOption = Annotated[bool, typer.Option("--reverse", help="Drive the circuit the other way round.")]
TaskOption = Annotated[str | None, typer.Option(help="A named task, such as duel-v0. gt-race tasks lists them.")]
SplitOption = Annotated[str | None, typer.Option(help="The task's conditions: test (the default) or train.")]


def was_given(context: typer.Context, option: str) -> bool:
    """Whether the command line itself sets this option."""
    return getattr(context.get_parameter_source(option), "name", None) == "COMMANDLINE"


def in_progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """The items, under a progress bar if there is a terminal."""
    console = Console(stderr=True)
    return rich.progress.track(
        items,
        description,
        total,
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
