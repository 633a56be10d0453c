import json
import re
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from gt_race_env.cli.main import app
from gt_race_env.track.loading import load_track, shipped_tracks


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, ["track", *map(str, words)], catch_exceptions=False).stdout


def test_list_reports_every_shipped_circuit(run):
    rows = json.loads(run("list", "--json"))
    assert tuple(row["name"] for row in rows) == shipped_tracks()
    assert all(30 < row["length"] / row["par_time"] < 85 for row in rows)
    assert "lakeside" in run("list")


def test_import_writes_a_file_that_needs_no_options(run, write, table, stadium):
    model = write(table(stadium() / 10, width=2.2), "[bold] model.csv")
    assert "[bold] model" in run("import", model, "--scale", 10, "--width", 11)
    figures = json.loads(run("import", model, "--scale", 10, "--width", 11, "--json"))
    assert figures["corners"] == ["Turn 1", "Turn 2"]
    assert figures["length"] == pytest.approx(914.2, abs=0.5)
    track = load_track(figures["out"])
    assert (track.length, track.stations["left_width"][0]) == pytest.approx((figures["length"], 5.5), abs=0.06)


def test_generate_keeps_an_edited_file(run, tmp_path):
    run("generate", "--seed", 4)
    path = tmp_path / "generated-4.toml"
    assert load_track(path).digest == load_track("generated:4").digest
    path.write_text("# mine")
    with pytest.raises(ValueError, match="--force"):
        run("generate", "--seed", 4)
    assert path.read_text() == "# mine"
    run("generate", "--seed", 4, "--force")
    assert load_track(path).name == "generated:4"


def test_generate_writes_a_realistic_circuit(run, tmp_path):
    run("generate", "--seed", 4, "--realistic")
    assert load_track(tmp_path / "realistic-4.toml").digest == load_track("realistic:4").digest


def test_the_manuals_code_commands_and_circuit_work(run, write, table, stadium):
    page = (Path(__file__).parents[2] / "docs" / "tracks.md").read_text(encoding="utf-8")
    write(table(stadium()), "my_circuit.csv"), write(table(stadium() / 10), "model.csv")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    commands = re.findall(r"^\| `gt-race track (.*?)`", page, re.MULTILINE)
    assert ["Par (s)" in run(*command.split()) for command in commands] == [True] * 4
    drawn = load_track(write(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1], "drawn.toml"))
    assert [corner.name for corner in drawn.corners] == ["First", "Hilltop", "Last"]


def test_show_draws_a_picture(run, tmp_path):
    run("show", "club")
    assert len(Image.open(tmp_path / "club.png").getcolors(1 << 20)) > 200
    with pytest.raises(ValueError, match=r"\.png"):
        run("show", "--track", "club", "--out", "club.doc")
