"""Compiled kernels are reused, but never after their sources change, and no fault of the cache stops them."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

import gt_race_env
from gt_race_env.caches import cache_folder
from gt_race_env.kernels.cache import KernelCache

PROBE = """
from gt_race_env.kernels.jit import entry
from gt_race_env.physics.constants import GRAVITY

@entry
def weight(mass):
    return mass * GRAVITY
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package with a tiny kernel that reads a constant from another file and layer."""
    bytecode = shutil.ignore_patterns("__pycache__")  # which other processes write meanwhile
    copy = shutil.copytree(Path(gt_race_env.__file__).parent, tmp_path / "gt_race_env", ignore=bytecode)
    (copy / "__init__.py").write_text("")
    (copy / "race" / "probe.py").write_text(PROBE)
    return copy


def weigh(package, cache):
    """The kernel's answer in a new process, and whether that process said that it compiled."""
    command = [sys.executable, "-B", "-c", "from gt_race_env.race.probe import weight; print(weight(2.0))"]
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    run = subprocess.run(command, cwd=package.parent, env=variables, check=True, capture_output=True, text=True)
    return float(run.stdout), "is compiling" in run.stderr


def test_the_cache_is_reused_until_a_file_that_a_kernel_reads_changes(package, tmp_path):
    assert weigh(package, tmp_path / "cache") == (19.62, True)
    assert weigh(package, tmp_path / "cache") == (19.62, False)
    constants = package / "physics" / "constants.py"
    constants.write_text(constants.read_text(encoding="utf-8").replace("9.81", "1.625"), encoding="utf-8")
    assert weigh(package, tmp_path / "cache") == (3.25, True)


def test_kernels_run_with_nowhere_to_cache_them(package, tmp_path):
    (tmp_path / "file").touch()
    assert weigh(package, tmp_path / "file" / "cache") == (19.62, True)


def double(value):
    return 2 * value


def is_reused(folder, value=3):
    """Runs a kernel as a new process would."""
    kernel = numba.njit(double)
    kernel._cache = KernelCache(double, folder)
    assert repr(kernel(value)) == repr(2 * value)
    return bool(kernel.stats.cache_hits)


def test_each_signature_has_its_own_code(tmp_path):
    folder = cache_folder(tmp_path, "race", "a" * 64)
    assert [is_reused(folder, value) for value in (3, 1.5, 3, 1.5)] == [False, False, True, True]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda good: good[:-100], lambda good: good.replace(b"\0", b"\1", 9)]
)
def test_a_damaged_file_is_made_again(tmp_path, damage):
    folder = cache_folder(tmp_path, "race", "a" * 64)
    is_reused(folder)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [is_reused(folder), is_reused(folder)] == [False, True]


@pytest.mark.parametrize("fault", [errno.ENOSPC, errno.EROFS])
def test_a_cache_that_cannot_be_written_is_still_read(tmp_path, monkeypatch, caplog, fault):
    def fail(*_):
        raise OSError(fault, os.strerror(fault))

    is_reused(cache_folder(tmp_path, "race", "a" * 64))
    monkeypatch.setattr(Path, "write_bytes", fail)  # permissions would not stop root
    monkeypatch.setattr(os, "utime", fail)
    folder = cache_folder(tmp_path, "race", "a" * 64)
    assert [is_reused(folder, value) for value in (3, 1.5, 1.5)] == [True, False, False]
    assert caplog.text.count(os.strerror(fault)) == 1


def test_only_our_folders_that_nothing_has_used_for_a_month_are_pruned(tmp_path):
    days_old = {"race-" + "0" * 16: 31, "race-" + "1" * 16: 29, "race-" + "2" * 16: 400, "race-notes": 400}
    for name, days in days_old.items():
        (tmp_path / name / "inside").mkdir(parents=True)
        os.utime(tmp_path / name, (time.time() - days * 24 * 3600,) * 2)
    cache_folder(tmp_path, "race", "2" * 64)  # another installed version starts
    is_reused(cache_folder(tmp_path, "race", "a" * 64))
    assert sorted(path.name[5:7] for path in tmp_path.iterdir()) == ["11", "22", "aa", "no"]
