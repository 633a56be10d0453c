import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gt_race_env.track.loading import load_track, shipped_tracks
from gt_race_env.track.racing_line import racing_line
from gt_race_env.track.ring import BandSolver


def circle(radius, count=400):
    return radius * np.exp(2j * np.pi * np.arange(count) / count)


def gap_to(points, line):
    """Each point's distance from a closed polyline."""
    chord = np.roll(line, -1) - line
    local = (points[:, None] - line) / chord
    return (np.abs(local - np.clip(local.real, 0, 1)) * np.abs(chord)).min(axis=1)


def edge(track, part, side):
    return track.centre + (1 if side == "left" else -1) * track.stations[f"{side}_{part}"] * track.leftward


def assert_ready_for_a_race(track):
    stations = track.stations
    width = stations["left_width"] + stations["right_width"]
    assert 10.99 < width.min() <= width.max() < 16.01
    assert np.abs(stations["curvature"]).max() < 1 / 15
    assert np.abs(stations["curvature"][-round(200 / track.spacing) :]).max() < 1e-4
    assert stations["slope_rate"].min() * 95**2 > -9.81


@pytest.mark.parametrize(
    ("name", "km", "preset"),
    [
        ("club", 1.5, "maggiore"),
        ("coast", 5, "seaside"),
        ("endurance", 12, "sarthe"),
        ("lakeside", 5.5, "maggiore"),
        ("oval", 2.5, "maggiore"),
    ],
)
def test_shipped_circuits_are_sound_and_named(name, km, preset, assert_sound):
    assert name in shipped_tracks()
    track = load_track(name)
    assert_sound(track)
    assert_ready_for_a_race(track)
    assert track.length == pytest.approx(1000 * km, rel=0.05)
    assert track.reward_preset == preset
    assert not [corner for corner in track.corners if corner.name.startswith("Turn")]


@given(st.integers(0, 2**70))
def test_generated_circuits_are_sound_and_have_character(assert_sound, seed):
    track = load_track(f"generated:{seed}")
    assert_sound(track)
    assert_ready_for_a_race(track)
    radii = [1 / abs(corner.curvature) for corner in track.corners]
    assert min(radii) < 42
    assert max(radii) > 70
    assert np.ptp(track.stations["z"]) > 2
    points = track.centre[::5]
    along = np.abs(np.subtract.outer(*2 * [np.arange(len(points))]))
    assert np.abs(np.subtract.outer(points, points))[np.minimum(along, len(points) - along) > 12].min() > 30


def test_built_in_circuits_do_not_change():
    # Policies and lap records depend on these. A change here is a new version of the benchmark.
    lengths = {name: round(load_track(name).length, 1) for name in (*shipped_tracks(), "generated:0", "generated:1")}
    assert lengths == {
        "club": 1536.6,
        "coast": 5145.5,
        "endurance": 11907.7,
        "lakeside": 5521.1,
        "oval": 2476.1,
        "generated:0": 3351.3,
        "generated:1": 3733.3,
    }


def test_a_tilted_banked_circle_has_its_analytic_fields(track_of, assert_sound):
    points = circle(200)
    track = track_of(points, z=0.05 * points.imag, banking_deg=-10)
    assert_sound(track)
    stations, angle = track.stations, np.angle(track.centre)
    assert track.length == pytest.approx(2 * np.pi * 200 * (1 + 0.05**2 / 4), rel=1e-5)
    np.testing.assert_allclose(stations["curvature"], 1 / 200, rtol=1e-3)
    np.testing.assert_allclose(stations["slope"], 0.05 * np.cos(angle), atol=1e-4)
    np.testing.assert_allclose(stations["slope_rate"], -0.05 * np.sin(angle) / 200, atol=1e-6)
    np.testing.assert_allclose(stations["bank"], -0.176327, rtol=1e-4)
    np.testing.assert_allclose(stations["left_wall"], 6 + 8)


def test_corners_and_kerbs_are_found(track_of, stadium):
    track = track_of(stadium())
    first, second = track.corners
    assert (first.name, second.name) == ("Turn 1", "Turn 2")
    assert (first.start, first.apex, first.end) == pytest.approx((150, 150 + 25 * np.pi, 150 + 50 * np.pi), abs=12)
    assert first.curvature == pytest.approx(1 / 50, rel=0.2)
    assert track.stations["left_kerb"][[0, round(first.apex / track.spacing)]] == pytest.approx([0, 1])
    assert track_of(stadium().conj()).corners[0].curvature < 0


@pytest.mark.parametrize(
    ("spacing", "noise", "tolerance"), [(25, 0, 1.0), (5, 0.5, 1.0), (0.2, 0.5, 0.6), (0.02, 0, 0.1)]
)
def test_sparse_or_noisy_points_give_the_same_road(track_of, stadium, assert_sound, spacing, noise, tolerance):
    points = stadium(spacing)
    x, y, z = noise * np.random.default_rng(0).normal(size=(3, len(points)))
    track = track_of(points + x + 1j * y, z=z)
    assert_sound(track)
    assert track.length == pytest.approx(600 + 100 * np.pi, rel=0.005)
    assert gap_to(track.centre, stadium(1.0)).max() < tolerance
    assert len(track.corners) == 2
    assert np.abs(track.stations["slope_rate"]).max() < 6e-4


def test_a_straight_traced_with_two_points_stays_straight(track_of, stadium):
    points = stadium(10.0)
    track = track_of(points[np.abs(points.real) > 149])
    assert gap_to(track.centre, stadium(1.0)).max() < 0.7


def test_a_sharp_corner_moves_the_centre_line_within_the_road(track_of, stadium, assert_sound):
    points = stadium(1.0, radius=7.0, straight=600.0)
    track = track_of(points)
    assert_sound(track)
    assert gap_to(track.centre, points).max() > 0.5
    np.testing.assert_allclose(gap_to(edge(track, "width", "right"), points), 6.0, atol=0.3)
    # The island inside is only 2 m wide, so it grows to hold a wall with a verge on either side.
    inside = gap_to(edge(track, "width", "left"), points)
    assert 2.0 < inside.min() <= inside.max() < 6.1


def test_square_corners_are_rounded(track_of, assert_sound):
    side = np.arange(-150.0, 150.0, 3.0) - 150j
    track = track_of(np.roll(np.concatenate([side * 1j**turn for turn in range(4)]), -50))
    assert_sound(track)
    assert len(track.corners) == 4
    assert track.length == pytest.approx(1200, rel=0.02)


def test_neighbouring_straights_share_the_gap(track_of, stadium):
    stations = track_of(stadium(2.0, radius=11.0)).stations
    assert 9.5 < stations["left_wall"][0] < 11
    assert stations["right_wall"][0] == pytest.approx(14)


def test_a_crossing_keeps_its_run_off(track_of):
    angle = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    track = track_of(500 * np.cos(angle) + 200j * np.sin(2 * angle))
    near = track.stations[np.abs(track.centre) < 60]
    np.testing.assert_allclose([near["left_wall"], near["right_wall"]], 14)


def test_map_coordinates_move_to_the_origin(track_of, stadium):
    track = track_of(stadium() + 512_000 + 5_050_000j)
    np.testing.assert_allclose(track.centre, track_of(stadium()).centre + 50j, atol=1e-3)


def test_a_track_is_immutable_and_survives_pickling():
    track = load_track("club")
    copy = pickle.loads(pickle.dumps(track))
    assert (copy.digest, copy.corners, copy.length) == (track.digest, track.corners, track.length)
    assert copy != track
    assert load_track("club", width=10).digest != track.digest
    for each in (track, copy):
        with pytest.raises(ValueError, match="read-only"):
            each.stations["x"][0] = 1


@given(st.integers(7, 40), st.integers(1, 3))
def test_the_band_solver_agrees_with_a_dense_one(count, reach):
    random = np.random.default_rng(count)
    diagonals = [np.full(count, 10.0), *random.uniform(-1, 1, (reach, count))]
    upper = sum(np.roll(np.diag(diagonal), shift, axis=1) for shift, diagonal in enumerate(diagonals))
    target = random.normal(size=count)
    expected = np.linalg.solve(upper + upper.T - np.diag(diagonals[0]), target)
    np.testing.assert_allclose(BandSolver(count, reach).solve(diagonals, target), expected, atol=1e-12)


def test_the_line_round_a_circle_is_its_widest(track_of):
    track = track_of(circle(60))
    line = racing_line(track, 1.0)
    np.testing.assert_allclose(line.offset, -5, atol=0.01)
    np.testing.assert_allclose(line.curvature, 1 / 65, rtol=2e-3)
    np.testing.assert_allclose(line.heading, 0, atol=1e-3)
    assert line.step.sum() == pytest.approx(2 * np.pi * 65, rel=1e-3)


@pytest.mark.parametrize("name", ["club", "lakeside", "generated:3"])
def test_the_line_uses_the_road_and_describes_itself(name):
    track, margin = load_track(name), 1.2
    line, stations = racing_line(track, margin), track.stations
    for room in (stations["left_width"] - line.offset, stations["right_width"] + line.offset):
        assert margin <= room.min() < margin + 0.01
    points = track.centre + line.offset * track.leftward
    chords = np.roll(points, -1) - points
    direction = -1j * track.leftward * np.exp(1j * line.heading)
    np.testing.assert_allclose(np.angle((chords + np.roll(chords, 1)) / direction), 0, atol=0.005)
    np.testing.assert_allclose(np.angle(chords / np.roll(chords, 1)) / np.abs(chords), line.curvature, atol=0.002)
    assert np.sum(line.curvature**2 * line.step) < 0.75 * np.sum(stations["curvature"] ** 2) * track.spacing


def test_the_line_goes_outside_inside_outside():
    track = load_track("club")
    line, paddock = racing_line(track, 1.2), track.corners[0]
    entry, apex, leave = line.offset[
        (np.array([paddock.start - 40, paddock.apex, paddock.end + 25]) / track.spacing).astype(int)
    ]
    assert paddock.curvature < 0
    assert min(entry, leave) > 4
    assert apex < -4.5


def test_a_margin_that_leaves_no_room_gives_the_middle(track_of, stadium):
    line = racing_line(track_of(stadium(), left_width=3, right_width=1), 2.5)
    np.testing.assert_allclose(line.offset, 1, atol=0.01)


def test_cached_lines_do_not_keep_a_track_alive(track_of, stadium):
    track = track_of(stadium())
    assert racing_line(track, 1.0) is racing_line(track, 1.0)
    reference = weakref.ref(track)
    del track
    gc.collect()
    assert reference() is None
