"""`gt-race replay`: turn a recording into a page, a video or stills."""

import functools
import re
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from gt_race_env.cli.common import in_progress
from gt_race_env.errors import RaceError
from gt_race_env.files import write_output
from gt_race_env.view.recording import load_recording

RECORDING_HELP = "From gt-race race --record, or from an env's record option."
CAR_HELP = "its number, its name or its driver"


def _read_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):
        raise RaceError(f"--size is a width and a height in pixels, such as 1280x720, not {text!r}.")
    return int(match[1]), int(match[2])


def replay(
    file: Annotated[Path, typer.Argument(help=RECORDING_HELP)],
    out: Annotated[Path | None, typer.Option(help="The page to write. By default FILE, ending in .html.")] = None,
    open_page: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
    car: Annotated[str, typer.Option(help=f"The car to follow: {CAR_HELP}.")] = "0",
    video: Annotated[Path | None, typer.Option(help="Write an .mp4 or a .gif instead of the page.")] = None,
    stills: Annotated[Path | None, typer.Option(help="Write six moments in one .png instead of the page.")] = None,
    start: Annotated[
        float | None, typer.Option("--from", help="Race time in s at which video or stills begin.")
    ] = None,
    end: Annotated[float | None, typer.Option("--to", help="Race time in s at which they end.")] = None,
    size: Annotated[str | None, typer.Option(help="Of the video or of each still, such as 1280x720.")] = None,
    speed: Annotated[float, typer.Option(help="Race seconds in each second of the video.")] = 1.0,
    fps: Annotated[float | None, typer.Option(help="Frames per second. By default 30, or 20 in a GIF.")] = None,
) -> None:
    """Turn a recorded race into a web page that works offline, or into a video."""
    from gt_race_env.view.replay import save_page
    from gt_race_env.view.video import save_stills, save_video

    if not video and (speed != 1 or fps is not None):
        raise RaceError("--speed and --fps need --video. The page has its own speed control.")
    if not (video or stills) and (start, end, size) != (None, None, None):
        raise RaceError("--from, --to and --size need --video or --stills. The page holds the whole race.")
    if out and out.suffix.lower() in (".mp4", ".gif"):
        raise RaceError(f"--out names the page. For a video, use --video {out}.")
    recording, pixels = load_recording(file), _read_size(size)
    if out or open_page or not (video or stills):
        save = functools.partial(save_page, recording, car=car)
        page = write_output(out, file.expanduser().with_suffix(".html"), ("replay", file.name), save)
        print(f"Wrote {page}")
        if open_page and not webbrowser.open(page.expanduser().absolute().as_uri()):
            typer.echo("There is no browser here. Copy the page to a machine that has one.", err=True)
    if stills:
        save_stills(recording, stills, car, start, end, size=pixels)
        print(f"Wrote {stills}")
    if video:
        progress = functools.partial(in_progress, description="Filming")
        save_video(recording, video, car, start, end, speed=speed, size=pixels, fps=fps, progress=progress)
        print(f"Wrote {video}")
