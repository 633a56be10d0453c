"""A recorded race as an MP4, a GIF or a sheet of stills, drawn as `rgb_array` draws it."""

import contextlib
import errno
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.extras import require
from gt_race_env.files import atomic_path
from gt_race_env.view.drawing import scenery
from gt_race_env.view.drawing.picture import SIZE, Painter
from gt_race_env.view.outputs import output_path
from gt_race_env.view.recording import Recording

VIDEO_SIZE, VIDEO_FPS = (1280, 720), 30
GIF_SIZE, GIF_FPS = SIZE, 20
MAX_GIF_PIXELS = 320_000_000  # over all its frames, which are in memory together
STILLS = (2, 3)  # rows and columns
_GIF_TICKS = 100  # per second; a frame lasts a whole number of them, and browsers need at least two
_PALETTE_SAMPLES, _PALETTE_COLOURS = 8, 120
# Greens so alike that a palette made from the pictures alone would merge them.
_GREENS = (scenery.MEADOW, scenery.GRASS, scenery.MOWN_GRASS, scenery.FOLIAGE, scenery.SUNLIT_FOLIAGE)
_GUTTER = 4  # pixels between stills


def _span(recording: Recording, start: float | None, end: float | None) -> tuple[float, float]:
    first, last = float(recording.times[0]), float(recording.times[-1])
    start, end = first if start is None else start, last if end is None else end
    if not (start < end and start < last and end > first):
        raise RaceError(
            f"There is nothing to show from {start:g} s to {end:g} s. The recording runs from {first:g} to {last:g} s."
        )
    return max(start, first), min(end, last)


def _drawing(recording: Recording, car: str | int, size: tuple[int, int]) -> Callable[[float], np.ndarray]:
    """From a time to its picture."""
    height = checks.whole_number("The picture's height", size[1], 240, 2160)
    checks.whole_number("The picture's width", size[0], height, 3840)
    followed, painter = recording.number_of(car), Painter(recording.meeting, size)
    return lambda time: painter.draw(recording.moment(time), followed)


def _write_mp4(pictures: Iterable[np.ndarray], path: Path, size: tuple[int, int], fps: float) -> None:
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    codec = "-c:v libx264 -preset veryfast -crf 22 -pix_fmt yuv420p -movflags +faststart"
    command = [require("imageio_ffmpeg", "view").get_ffmpeg_exe(), *source.split(), *codec.split(), f"file:{path}"]
    with contextlib.suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        ffmpeg.stdin.writelines(picture.data for picture in pictures)
    if ffmpeg.returncode:
        raise OSError(errno.EIO, "ffmpeg could not write the video", path)


def _write_gif(pictures: Iterable[np.ndarray], samples: list[np.ndarray], path: Path, fps: float) -> None:
    """One palette and no dithering keep flat colours flat, which is what a GIF compresses."""
    palette = Image.fromarray(np.vstack(samples)).quantize(_PALETTE_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1)
    flat = [value for colour in _GREENS for value in ImageColor.getrgb(colour)]
    palette.putpalette(flat + (palette.getpalette() or []))
    frames = (Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    next(frames).save(path, save_all=True, append_images=frames, duration=round(1000 / fps), loop=0, optimize=True)


def save_video(
    recording: Recording,
    path: str | os.PathLike[str],
    car: str | int = 0,
    start: float | None = None,
    end: float | None = None,
    *,
    speed: float = 1.0,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    progress: Callable[[list[float]], Iterable[float]] = iter,
) -> None:
    """Write a video that follows one car from above.

    Args:
        recording: The race, from `load_recording`.
        path: The `.mp4` or `.gif` file to write.
        car: The car to follow, by number, name or driver.
        start: The race time at which the video begins, in seconds. By default it begins with the recording.
        end: The race time at which it ends. By default it ends with the recording.
        speed: Race seconds in each second of the video.
        size: The width and height in pixels. By default they are 1280 by 720, or 640 by 480 in a GIF.
        fps: Frames per second. By default there are 30, or 20 in a GIF.
        progress: Wraps the list of the frames' times, as `tqdm` does.
    """
    target = output_path(path, ".mp4", ".gif")
    is_gif = target.suffix.lower() == ".gif"
    usual_size, usual_fps = (GIF_SIZE, GIF_FPS) if is_gif else (VIDEO_SIZE, VIDEO_FPS)
    size, fps = size or usual_size, usual_fps if fps is None else checks.number("fps", fps, 1, 120)
    if is_gif:
        fps = _GIF_TICKS / max(round(_GIF_TICKS / fps), 2)
    elif size[0] % 2 or size[1] % 2:
        raise RaceError(f"An MP4's width and height must be even, and {size[0]}x{size[1]} is not.")
    times = np.arange(*_span(recording, start, end), checks.number("speed", speed, 0.05, 100) / fps).tolist()
    draw = _drawing(recording, car, size)
    if is_gif and len(times) > (most := MAX_GIF_PIXELS // (size[0] * size[1])):
        raise RaceError(
            f"A GIF of this size lasts at most {most / fps:.0f} s, and this would last {len(times) / fps:.0f} s. "
            "Choose a part with --from and --to, raise --speed, or write an MP4."
        )
    with atomic_path(target) as scratch:
        if is_gif:
            samples = [draw(time) for time in np.linspace(times[0], times[-1], _PALETTE_SAMPLES)]
            _write_gif(map(draw, progress(times)), samples, scratch, fps)
        else:
            _write_mp4(map(draw, progress(times)), scratch, size, fps)


def save_stills(
    recording: Recording,
    path: str | os.PathLike[str],
    car: str | int = 0,
    start: float | None = None,
    end: float | None = None,
    *,
    size: tuple[int, int] | None = None,
) -> None:
    """Write one picture of six evenly spaced moments, in reading order.

    Args:
        recording: The race, from `load_recording`.
        path: The `.png` or `.jpg` file to write.
        car: The car to follow, by number, name or driver.
        start: The race time of the first moment, in seconds. By default it is the recording's first.
        end: The race time of the last. By default it is the recording's last.
        size: The width and height of each moment in pixels. By default they are 640 by 480.
    """
    target, draw = output_path(path, ".png", ".jpg"), _drawing(recording, car, size or SIZE)
    times = np.linspace(*_span(recording, start, end), np.prod(STILLS)).reshape(STILLS)
    border = ((_GUTTER, 0), (_GUTTER, 0), (0, 0))
    sheet = np.vstack([np.hstack([np.pad(draw(time), border, constant_values=255) for time in row]) for row in times])
    with atomic_path(target) as scratch:
        Image.fromarray(sheet[_GUTTER:, _GUTTER:]).save(scratch)
