"""In CI, a test can neither skip unnoticed nor hang."""

import subprocess
import sys
from pathlib import Path

from waiting import PATIENCE

SETTINGS = Path(__file__).parents[1] / "pyproject.toml"
SKIPPING = """
import pytest
def test_listed(): pytest.skip("the public circuit files are not here")
def test_unlisted(): pytest.skip("no browser")
@pytest.mark.skipif(True, reason="no display")
def test_marked(): pass
"""


def output_of_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-c", SETTINGS, "-p", "no:cacheprovider", folder, *options]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 1
    return run.stdout + run.stderr


def test_only_a_listed_reason_may_skip_a_test_or_a_file(tmp_path):
    (tmp_path / "test_some.py").write_text(SKIPPING)
    (tmp_path / "test_whole.py").write_text("import pytest; pytest.importorskip('absent')")
    assert "1 failed, 1 skipped, 2 errors" in output_of_pytest(
        tmp_path, "--strict-skips", "--continue-on-collection-errors"
    )


def test_a_test_that_hangs_in_c_is_stopped_and_named(tmp_path, pytestconfig):
    assert float(pytestconfig.getini("faulthandler_timeout")) > PATIENCE
    (tmp_path / "test_hang.py").write_text("import itertools\ndef test_endless(): sum(itertools.repeat(0))")
    assert "in test_endless" in output_of_pytest(tmp_path, "-o", "faulthandler_timeout=1")
