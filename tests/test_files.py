"""No command loses a file, and a file that cannot be written or read is named."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

import gt_race_env
from gt_race_env import RaceError
from gt_race_env.benchmark import load_scorecard
from gt_race_env.cli import evaluate
from gt_race_env.cli.main import app
from gt_race_env.documents import MAX_NESTING, parse_toml
from gt_race_env.files import atomic_path, write_by_default

TESTS = Path(__file__).parent
NESTED_TOML = {"lists": "a = " + "[" * 2000, "closed": f"a = {'[' * 200}{']' * 200}", "keys": "a" + ".a" * 2000 + "= 1"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    outcome = CliRunner().invoke(app, words, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout.split()[-1]  # the file that it says it wrote


def files_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("command", "default", "other"),
    [("replay club.gtr", "club.html", "club-2.html"), ("plot club.gtr", "club.png", "club-2.png")],
)
def test_a_default_name_replaces_only_the_same_commands_unedited_output(command, default, other, caplog):
    Path("club.gtr").write_bytes((TESTS / "view" / "samples" / "race-v1.gtr").read_bytes())
    assert run(*command.split()) == default
    first = Path(default).read_bytes()
    assert run(*command.split(), "--car", "1") == default
    assert Path(default).read_bytes() != first

    edited = first.replace(b"gt-race replay", b"our best race").replace(b"Matplotlib", b"Annotation")
    Path(default).write_bytes(edited)
    assert [run(*command.split()) for _ in range(2)] == [other] * 2
    assert f"{default} holds something else, so this goes to {other}." in caplog.text
    assert Path(default).read_bytes() == edited
    assert files_here() == sorted(["club.gtr", default, other])


def test_a_circuits_sheet_replaces_neither_a_photograph_nor_another_circuits():
    Image.new("RGB", (4, 4)).save("club.png")
    run("track", "import", "oval", "--out", "club.toml")
    assert [run("track", "show", name) for name in ("club", "club.toml")] == ["club-2.png", "club-3.png"]
    with Image.open("club.png") as photograph, Image.open("club-2.png") as sheet:
        assert photograph.size == (4, 4)
        sheet.verify()  # each chunk's checksum


def test_a_scorecard_replaces_only_that_of_the_same_policy_and_suite(monkeypatch):
    def score(suite, name, lineup, workers):
        card = load_scorecard(TESTS / "benchmark" / "samples" / "scorecard-format-1.json")
        card.suite, card.policy, card.policy_sha256 = suite.edition, name, lineup.sha256
        return card

    monkeypatch.setattr(evaluate, "score_guarded", score)
    commands = ["builtin", "parked", "builtin --quick", "parked", "builtin", "parked --out scorecard-3.json"]
    written = [run("evaluate", *command.split()) for command in commands]
    assert written == [f"scorecard{number}.json" for number in ("", "-2", "-3", "-2", "", "-3")]
    assert [load_scorecard(name).policy for name in written[:3]] == ["builtin", "parked", "parked"]


def test_a_name_taken_while_a_command_works_is_passed_over():
    def write(path):
        path.write_text("ours")
        Path("a.txt").write_text("theirs")

    assert write_by_default(Path("a.txt"), write, lambda path: False).read_text() == "ours"
    assert Path("a.txt").read_text() == "theirs"


@pytest.mark.parametrize("write", ["track generate --out big.toml", "race --cars 1 --track club --record big.gtr"])
def test_a_disk_that_fills_is_reported_with_the_file(write):
    resource = pytest.importorskip("resource", reason="only POSIX limits a file's size")
    run(*write.replace("big", "warm").split())  # so that no cache is written under the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        error = CliRunner().invoke(app, write.split()).exception
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (error.errno, Path(error.filename).name) == (errno.EFBIG, write.split()[-1])


def test_the_next_writer_clears_up_after_a_killed_one_but_not_a_live_one():
    killed = "with atomic_path('a.txt') as scratch: scratch.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", f"import os\nfrom gt_race_env.files import *\n{killed}"], check=True)
    assert len(files_here()) == 1
    with atomic_path("a.txt") as slow:
        slow.write_text("slow")
        with atomic_path("a.txt") as quick:
            quick.write_text("quick")
    assert (files_here(), Path("a.txt").read_text()) == (["a.txt"], "slow")


@pytest.mark.parametrize("text", NESTED_TOML.values(), ids=NESTED_TOML)
@pytest.mark.parametrize(
    "command", ["track show entry.toml", "track list --car entry.toml", "train ppo --settings entry.toml", "evaluate ."]
)
def test_nested_toml_is_refused_with_the_reason(command, text):
    Path("entry.toml").write_text(text)
    with pytest.raises(RaceError, match=r"(?s)entry\.toml.*more than 32 deep"):
        run(*command.split())


def test_nested_settings_and_json_are_refused_with_the_reason():
    with pytest.raises(RaceError, match="more than 32 deep"):
        run("train", "ppo", "--set", f"env{'.a' * 2000}=1")
    for name in ("run.json", "a.geojson"):
        Path(name).write_text('{"a": ' + "[" * 100_000)
    for read in (lambda: load_scorecard("run.json"), lambda: run("compare", os.curdir)):
        with pytest.raises(RaceError, match=r"run\.json.*more than 32 deep"):
            read()
    with pytest.raises(RaceError, match=r"a\.geojson"):
        gt_race_env.load_track("a.geojson")


def test_nesting_up_to_the_limit_is_read():
    def lists(depth):
        return f"a = {'[' * depth}{']' * depth}"

    assert "a" in parse_toml(lists(MAX_NESTING - 1))  # the file itself is a table
    with pytest.raises(RaceError):
        parse_toml(lists(MAX_NESTING))
