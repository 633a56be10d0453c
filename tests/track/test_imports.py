"""Other programs' tables: whole laps, scales, edges and logged laps."""

import numpy as np
import pytest
from proving_ground import logged_lap

from gt_race_env import RaceError, load_track
from gt_race_env.track.formats.native import native_text
from gt_race_env.track.loading import load_source

STADIUM_LENGTH = 600 + 100 * np.pi


def widths(track):
    return track.stations["left_width"] + track.stations["right_width"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("size", "options"), [(1, {}), (0.1, {"scale": 10, "width": 12}), (0.1, {"length": 914})])
def test_one_edge_and_then_the_other_is_refused(order, size, options, stadium, table, write):
    points = np.concatenate([stadium(radius=42), stadium(radius=58)[::order]])
    with pytest.raises(RaceError, match="one edge and then the other"):
        load_track(write(table(points * size)), **options)


@pytest.mark.parametrize("start", [0, 100, 203])
def test_straights_side_by_side_are_one_lap(start, stadium, track_of):
    track = track_of(np.roll(stadium(radius=14, straight=1000), -start))
    assert track.length == pytest.approx(2000 + 28 * np.pi, rel=0.005)


@pytest.mark.parametrize("start", [0, 150])
def test_a_missing_stretch_is_refused_wherever_it_is(start, stadium, track_of):
    points = stadium(straight=1200)
    points += 12j * ((points.imag < -49) & (points.real > 0)) * np.cos(np.pi * points.real / 1200) ** 2  # a chicane
    with pytest.raises(RaceError, match=r"path is open.* 30\d m"):
        track_of(np.roll(points[30:-30], start))


def test_a_straight_may_be_given_by_its_ends(stadium, track_of):
    points = np.roll(stadium(), -40)
    for straights in (np.abs(points.real) < 148, (np.abs(points.real) < 100) & (points.imag > 0)):
        assert track_of(points[~straights]).length == pytest.approx(STADIUM_LENGTH, rel=0.001)


@pytest.mark.parametrize(("unit", "heading"), [(0.1, "Distance"), (0.01, "Lap Distance (m)"), (0.3048, "s_m")])
def test_a_distance_column_names_the_scale(unit, heading, stadium, table, write):
    distance = (np.linspace(0, STADIUM_LENGTH, 183, endpoint=False) + 40) % STADIUM_LENGTH
    distance[[0, 50]] = np.nan
    path = write(table(stadium() / unit, **{heading: distance}).replace("x_m,y_m", "X,Y"))
    with pytest.raises(RaceError, match=f"scale={unit} or"):
        load_track(path)
    assert load_track(path, scale=unit).length == pytest.approx(STADIUM_LENGTH, rel=0.001)


@pytest.mark.parametrize("total", [STADIUM_LENGTH, STADIUM_LENGTH / 1000, STADIUM_LENGTH / 0.3048, 1, 100, 0, np.nan])
def test_a_distance_in_another_unit_changes_nothing(total, stadium, table, write):
    text = table(stadium(), Distance=np.linspace(0, total, 183)).replace("x_m,y_m", "X,Y")
    assert load_track(write(text)).length == pytest.approx(STADIUM_LENGTH, rel=0.001)


def test_length_sets_the_scale(stadium, table, write):
    track = load_track(write(table(stadium() / 13, width=1)), length=STADIUM_LENGTH)
    assert (track.length, widths(track).mean()) == pytest.approx((STADIUM_LENGTH, 13), rel=0.001)
    assert load_track("club", length=2500, width=10).length == pytest.approx(2500, abs=0.1)
    with pytest.raises(RaceError, match="looks like degrees"):
        load_track(write(table(10 + 60j + stadium() / 1e5)), length=900)


@pytest.mark.parametrize("spike", [0, 30])
def test_edges_beside_a_racing_line_give_the_road_without_their_spikes(spike, table, write):
    outward = np.exp(2j * np.pi * np.arange(400) / 400)
    left, right = 95 * outward, (105 + spike * np.isin(np.arange(400), (70, 71, 250))) * outward
    edges = {"left_border_x": left.real, "left_border_y": left.imag}
    edges |= {"right_border_x": right.real, "right_border_y": right.imag}
    track = load_track(write(table(97 * outward, **edges, runoff=3).replace("x_m,y_m", "pos_x,pos_y")))
    np.testing.assert_allclose(np.abs(track.centre), 100, atol=0.3)
    np.testing.assert_allclose(widths(track), 10, atol=0.4)
    assert track.stations["right_wall"][0] == pytest.approx(8, abs=0.1)


def test_a_logged_lap_gives_the_circuit_that_was_driven(tmp_path, write):
    truth, log = load_track("lakeside"), logged_lap("lakeside", tmp_path / "log.csv", seed=7)
    track = load_track(log)
    assert abs(len(track.corners) - len(truth.corners)) <= 1
    miss = np.abs(track.centre[:, None] - truth.centre).min(axis=1)
    assert np.median(miss) < 1 and miss.max() < 5  # a 30 m chord cuts a hairpin by that much
    wiggle, true_wiggle = (np.abs(np.diff(each.stations["curvature"])).sum() for each in (track, truth))
    assert wiggle < 1.2 * true_wiggle
    saved = load_track(write(native_text(load_source(log)), "saved.toml"))
    np.testing.assert_allclose(saved.centre, track.centre, atol=0.01)


def test_a_stray_fix_and_a_step_at_the_start_line_leave_no_bend(stadium, track_of):
    points = np.append(stadium(), stadium()[:3])
    drift = np.linspace(0, 1, len(points))
    points[95] += 9j
    stations = track_of(points + 7j * drift, z=4 * drift).stations
    assert np.abs(stations["curvature"][np.abs(stations["x"]) < 100]).max() < 1e-4
    assert np.ptp(stations["z"]) < 0.1


def test_the_points_in_our_own_files_are_taken_as_they_stand(stadium, table, write):
    text = f"version = 1\ncentre_line = '''\n{table(stadium()[10:-10])}'''"
    assert load_track(write(text, "gap.toml")).length == pytest.approx(STADIUM_LENGTH, rel=0.001)


def test_a_name_cannot_command_the_terminal(stadium, table, write):
    text = f"version = 1\nname = \"\\u001b[2JCittà\\n\\u0000\"\ncentre_line = '''\n{table(stadium())}'''"
    assert load_track(write(text, "named.toml")).name == "[2JCittà"
