"""The folders in which results are kept for later runs. Any of them can be deleted at any time."""

import contextlib
import os
import shutil
import time
from pathlib import Path

import platformdirs

KEPT_DAYS = 30  # since a folder was last used, by any installed version
_DIGITS = 16


def user_cache() -> Path:
    """Return our folder in the user's cache."""
    return platformdirs.user_cache_path("gt-race-env")


def cache_folder(root: Path, kind: str, digest: str) -> Path:
    """Return the folder for results of one kind, from sources with a hexadecimal digest, and mark it as in use."""
    folder = root / f"{kind}-{digest[:_DIGITS]}"
    with contextlib.suppress(OSError):  # it is not there yet, or is read-only
        os.utime(folder)
    return folder


def prune_beside(folder: Path) -> None:
    """Delete the other folders of this kind that have long gone unused."""
    with contextlib.suppress(OSError):
        for other in folder.parent.glob(folder.name[:-_DIGITS] + "[0-9a-f]" * _DIGITS):
            if other != folder and time.time() - other.lstat().st_mtime > KEPT_DAYS * 24 * 3600:
                shutil.rmtree(other, ignore_errors=True)
