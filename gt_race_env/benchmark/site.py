"""The leaderboard as static pages. They work from disk, and load nothing from elsewhere."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import jinja2

from gt_race_env.benchmark.leaderboard import Cache, Leaderboard, Standing
from gt_race_env.benchmark.racing import ENTRY_CAR
from gt_race_env.benchmark.scorecard import write_json
from gt_race_env.benchmark.suite import EVENTS, HOME, OPPONENTS
from gt_race_env.errors import RaceError
from gt_race_env.files import atomic_path
from gt_race_env.race.state import MAX_CARS
from gt_race_env.view.recording import load_recording
from gt_race_env.view.recording.frames import clock
from gt_race_env.view.replay import save_page

INDEX_FILE = "index.html"
_MARKER = ".gt-race-site"
_RESULTS = "results"  # holds a folder of these files for each entry:
_SCORECARD, _REPLAY = "scorecard.json", "replay.html"


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise RaceError(f"{folder} exists, and is not a leaderboard's site. Choose a new or empty folder.")


def build_site(board: Leaderboard, cache: Cache, folder: Path) -> None:
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    records = {
        (ours, theirs): match.record(ours)
        for match in board.matches
        for ours, theirs in ((match.first, match.second), (match.second, match.first))
    }
    for standing in board.standings:
        home = folder / _RESULTS / standing.folder
        standing.scorecard.save(home / _SCORECARD)
        _save_replay(standing, cache, home / _REPLAY)
        _render("entry.html", home / INDEX_FILE, board=board, entry=standing, records=records, root="../../")
    write_json(folder / "leaderboard.json", board)
    for name in ("site.css", "sort.js"):
        _render(name, folder / name)
    _render("index.html", folder / INDEX_FILE, board=board, records=records, root="")
    _remove_withdrawn(folder, {standing.folder for standing in board.standings})


def _save_replay(standing: Standing, cache: Cache, path: Path) -> None:
    drivers = {f"bot_{number}": "{style} {pace:g}".format(**bot) for number, bot in enumerate(OPPONENTS)}
    recording = load_recording(cache.replay(standing.scorecard.policy_sha256))
    save_page(recording.with_drivers(drivers | {ENTRY_CAR: standing.manifest.name}), path)


def _remove_withdrawn(folder: Path, current: set[str]) -> None:
    """Delete only what `build_site` wrote."""
    for home in (folder / _RESULTS).glob("*/"):
        if home.name not in current:
            for name in (INDEX_FILE, _SCORECARD, _REPLAY):
                (home / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                home.rmdir()


def _render(template: str, path: Path, **values: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(_templates().get_template(template).render(values), "utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gt_race_env.benchmark"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["shown"] = lambda value, style: clock(value) if style == "clock" else format(value, style)
    templates.globals.update(EVENTS=EVENTS, MAX_CARS=MAX_CARS, HOME=HOME, RESULTS=_RESULTS)
    return templates
