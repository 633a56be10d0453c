import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from gt_race_env import RaceError, load_track
from gt_race_env.cli.main import app
from gt_race_env.view.recording import load_recording

SAMPLES = Path(__file__).parent / "samples"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_reversing_gives_what_the_points_give_in_the_other_order(stadium, table, write):
    points = stadium()
    z, back = 0.02 * points.real, -np.arange(len(points))
    turned = load_track(write(table(points, z=z, left_width=4, right_width=7, banking_deg=-5)), reverse=True)
    listed = load_track(write(table(points[back], z=z[back], left_width=7, right_width=4, banking_deg=5)))
    assert (turned.name, turned.direction) == ("circuit:reversed", "clockwise")
    for name in set(listed.stations.dtype.names) - {"left_kerb", "right_kerb"}:
        np.testing.assert_allclose(turned.stations[name], listed.stations[name], atol=0.01, err_msg=name)
    assert [corner.name for corner in turned.corners] == ["Turn 1", "Turn 2"]
    np.testing.assert_allclose([each[1:] for each in turned.corners], [each[1:] for each in listed.corners], atol=2.1)


@pytest.mark.parametrize("name", ["lakeside", "generated:3", SAMPLES / "surveyed-v1.toml"])
def test_every_way_of_asking_gives_one_sound_circuit(name, assert_sound):
    track, turned = load_track(name), load_track(name, reverse=True)
    assert_sound(turned)
    assert {track.direction, turned.direction} == {"clockwise", "anticlockwise"}
    assert turned.digest == load_track(f"{name}:reversed").digest == load_track(track, reverse=True).digest
    assert track.digest == load_track(f"{name}:Reversed", reverse=True).digest == turned.reversed().digest


def test_only_true_or_false_is_a_direction():
    with pytest.raises(RaceError, match="True or False"):
        load_track("club", reverse="no")


def test_a_file_of_version_2_opens():
    track = load_track(SAMPLES / "reversed-v2.toml")
    assert track.digest == load_track(SAMPLES / "designed-v1.toml", reverse=True).digest


def test_track_files_recordings_and_settings_keep_the_direction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turned = load_track("club", reverse=True)
    assert f"Direction: {turned.direction}." in run("track", "import", "club", "--reverse")
    assert load_track("club-reversed.toml").digest == turned.digest
    assert json.loads(run("track", "generate", "--reverse", "--json"))["name"] == "generated:0:reversed"

    run("race", "--track", "club", "--reverse", "--cars", 1, "--laps", 1, "--record", "race.gtr")
    recorded = load_recording("race.gtr").meeting.track
    assert (recorded.name, recorded.direction) == ("club:reversed", turned.direction)

    settings = tomllib.loads(
        run("train", "qrsac", "--set", "env.track=['club', 'oval']", "--reverse", "--show-settings")
    )
    assert settings["env"]["track"] == ["club:reversed", "oval:reversed"]
    assert tomllib.loads(run("explore", "--reverse", "--show-settings"))["scene"]["track"] == "club:reversed"
