"""The results that a leaderboard keeps between runs."""

import contextlib
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from gt_race_env.benchmark.suite.definition import Suite
from gt_race_env.benchmark.suite.lineups import sha256
from gt_race_env.benchmark.suite.scorecard import versions, write_json
from gt_race_env.caches import cache_folder, prune_beside
from gt_race_env.errors import RaceError
from gt_race_env.view.recording import load_recording


class Cache:
    """Results by the hashes of all that they depend on. It lies outside the entries, which cannot forge one.

    A result that is damaged, or that could not be stored, is worked out again.
    """

    def __init__(self, root: Path, suite: Suite) -> None:
        self.folder = cache_folder(root, "leaderboard", sha256(msgspec.json.encode([suite.edition, versions()])))

    def replay(self, policy_sha256: str | None) -> Path:
        return self.folder / f"{policy_sha256}.gtr"

    def has_replay(self, policy_sha256: str) -> bool:
        try:
            load_recording(self.replay(policy_sha256))
        except RaceError, OSError:
            return False
        return True

    def fetch[Saved](
        self, key: str, kind: type[Saved], compute: Callable[[], Saved], afresh: bool = False
    ) -> tuple[Saved, bool]:
        """Return the result, and whether it was there already."""
        path = self.folder / f"{key}.json"
        if not afresh:
            with contextlib.suppress(OSError, UnicodeDecodeError, msgspec.DecodeError):
                return msgspec.json.decode(path.read_bytes(), type=kind), True
        result = compute()
        with contextlib.suppress(OSError):
            write_json(path, result)
        return result, False


@contextlib.contextmanager
def open_cache(root: Path, suite: Suite) -> Iterator[Cache]:
    """Yield the cache under `root` or, if that cannot be written, a temporary copy of it."""
    cache = Cache(root, suite)
    try:
        cache.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache.folder, buffering=0) as probe:
            probe.write(b"is there room?")
    except OSError as error:
        logging.getLogger("gt_race_env").warning("New results cannot be kept in %s: %s.", root, error.strerror)
    else:
        prune_beside(cache.folder)
        yield cache
        return
    with tempfile.TemporaryDirectory() as elsewhere:
        copy = Cache(Path(elsewhere), suite)
        copy.folder.mkdir()
        with contextlib.suppress(OSError):
            for path in cache.folder.iterdir():
                shutil.copyfile(path, copy.folder / path.name)
        yield copy
