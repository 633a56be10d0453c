"""Checking where a page, picture, video or table is to go, before the work of making it."""

import os
from pathlib import Path

from gt_race_env.errors import RaceError


def output_path(path: str | os.PathLike[str], *suffixes: str) -> Path:
    target = Path(path).expanduser()
    if target.suffix.lower() not in suffixes or target.is_dir():
        raise RaceError(f"Cannot write to {os.fspath(path)!r}. Name a file that ends in {' or '.join(suffixes)}.")
    return target
