"""Realistic circuits against the statistics of real ones."""

import numpy as np
import pytest

from gt_race_env import load_track
from gt_race_env.physics.car import load_car
from gt_race_env.physics.par import reference_lap
from gt_race_env.running import run_races

# The 10th, 50th and 90th percentiles over the 25 circuits of TUMFTM/racetrack-database.
REAL = {
    "tightest radius": (8.3, 10.7, 19.0),
    "least width": (7.6, 9.0, 11.3),
    "range of widths": (3.8, 7.7, 10.9),
    "fastest change of curvature": (0.004, 0.012, 0.018),
}


@pytest.fixture(scope="module")
def tracks():
    return [load_track(f"realistic:{seed}") for seed in range(10_000, 10_150)]


def statistics(track):
    curvature, width = track.stations["curvature"], track.stations["left_width"] + track.stations["right_width"]
    return 1 / np.abs(curvature).max(), width.min(), np.ptp(width), np.abs(np.diff(curvature)).max() / track.spacing


def test_they_spread_as_real_circuits_do(tracks):
    measured = np.percentile([statistics(track) for track in tracks], [10, 50, 90], axis=0).T
    for (name, real), spread in zip(REAL.items(), measured, strict=True):
        assert spread == pytest.approx(real, rel=0.15, abs=0.001), name


def test_they_are_sound_with_clear_walls_and_a_straight_grid_either_way(tracks, assert_sound):
    for track in tracks:
        assert_sound(track)
        stations, grid = track.stations, round(200 / track.spacing)
        assert np.abs(stations["curvature"][np.arange(-grid, grid)]).max() < 1e-4
        for side in ("left", "right"):
            assert (stations[f"{side}_wall"] - stations[f"{side}_width"] - stations[f"{side}_kerb"]).min() > 2.5


def test_they_have_hairpins_chicanes_and_flat_out_kinks(tracks):
    found = []
    for track in tracks[:30]:
        curvature, speed = track.stations["curvature"], reference_lap(track, load_car("gt3")).speed
        windows = np.lib.stride_tricks.sliding_window_view(curvature, round(100 / track.spacing))
        hairpin = np.degrees(np.abs(windows.sum(axis=1)).max() * track.spacing) > 125
        chicane = np.minimum(windows.max(axis=1), -windows.min(axis=1)).max() > 1 / 25
        kink = ((np.abs(curvature) > 1 / 700) & (speed > 50) & (np.roll(speed, -1) > speed)).any()
        found.append((hairpin, chicane, kink))
    assert (np.mean(found, axis=0) > [0.9, 0.6, 0.9]).all()


@pytest.mark.parametrize("car", ["road", "gt3", "prototype"])
def test_the_built_in_driver_laps_them_both_ways(tracks, car):
    both_ways = [*tracks[:6], *(track.reversed() for track in tracks[:6])]
    for race in run_races("builtin", len(both_ways), track=both_ways, car=car, laps=2, terminate_on=["wall"]):
        assert race.result()["laps_valid"] == [True, True]
        assert race.result()["lap_times"][1] < 1.08 * race.par_time


def test_a_seed_always_gives_the_same_circuit():
    assert [round(load_track(f"realistic:{seed}").length, 1) for seed in (0, 1, 2**70)] == [4419.8, 6335.2, 5339.7]


def test_a_circuit_in_use_is_not_built_again(tracks):
    assert load_track("realistic:10000") is tracks[0]
