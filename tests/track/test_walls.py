"""Walls that the loader invents stay clear of a car that keeps two wheels on the road."""

import numpy as np
import pytest
from matplotlib.path import Path

import gt_race_env
from gt_race_env import load_track

WHEELS = np.array([1.5 + 0.83j, 1.5 - 0.83j, -1.5 + 0.83j, -1.5 - 0.83j])  # the longest wheelbase, the widest track
_FLANK, _END = np.linspace(-2.33, 2.33, 13), np.linspace(-1, 1, 5)
BODY = np.concatenate([_FLANK + 1j, _FLANK - 1j, 2.33 + 1j * _END, -2.33 + 1j * _END])
REAL = ["tumftm/Monza.csv", "tumftm/Norisring.csv", "tumftm/Spa.csv", "tumftm/Spielberg.csv", "geojson/mc-1929.geojson"]


@pytest.fixture(params=[*REAL, "realistic:2", "realistic:5", "realistic:293", "hairpin"])
def track(request, track_of, stadium):
    if request.param == "hairpin":
        return track_of(stadium(1.0, radius=8.0, straight=600.0))
    return load_track(
        request.getfixturevalue("public_tracks") / request.param if request.param in REAL else request.param
    )


def tightest_bend(track):
    """Its station, and its inner side as a sign and a name."""
    apex = np.abs(track.stations["curvature"]).argmax()
    return (apex, 1, "left") if track.stations["curvature"][apex] > 0 else (apex, -1, "right")


def test_every_wall_is_further_from_the_road_than_a_car_is_wide(track, assert_sound):
    assert_sound(track)
    for side in ("left", "right"):
        wall, width, kerb = (track.stations[f"{side}_{part}"] for part in ("wall", "width", "kerb"))
        assert (wall - width - kerb).min() > 2.5


def test_no_arc_that_keeps_two_wheels_on_the_road_meets_the_wall(track):
    apex, sign, side = tightest_bend(track)
    near = np.arange(apex - 20, apex + 21) % len(track.stations)
    stations, centre, inward = track.stations[near], track.centre[near], sign * track.leftward[near]
    edge = stations[f"{side}_width"] + stations[f"{side}_kerb"]

    def beyond(offset, points):
        line = centre + offset * inward
        outline = Path(np.column_stack([line.real, line.imag]))
        return outline.contains_points(np.column_stack([points.real.ravel(), points.imag.ravel()])).reshape(
            points.shape
        )

    random = np.random.default_rng(0)
    depth, yaw, bend = random.uniform([-1, -0.7, 0.001], [4, 0.7, 0.2], (600, 3)).T[:, :, None, None]
    facing, turned = (
        -1j * sign * inward[20] * np.exp(1j * yaw),
        np.exp(1j * sign * bend * np.linspace(-6, 6, 25)[:, None]),
    )
    place = centre[20] + (edge[20] + depth) * inward[20] + facing * (turned - 1) / (1j * sign * bend)
    wheels_off = beyond(edge, place + facing * turned * WHEELS).sum(axis=2).max(axis=1)
    touches = beyond(stations[f"{side}_wall"], place + facing * turned * BODY).any(axis=(1, 2))
    assert (wheels_off == 2).sum() > 10
    assert not touches[wheels_off <= 2].any()


def test_a_car_drives_round_the_tightest_bend_with_two_wheels_beyond_the_kerb(track):
    apex, sign, side = tightest_bend(track)
    edge = track.stations[f"{side}_width"] + track.stations[f"{side}_kerb"]
    overhangs = np.linspace(-1.5, 0.5, 11)  # m from the edge to the middle of the car
    env = gt_race_env.vector_env(len(overhangs), track=track, observation=["car"], laps=None)
    env.reset(options={"cars": [{"s": (apex - 10) * track.spacing, "offset": sign * edge[apex - 10], "speed": 4.0}]})
    most_out, touched = np.zeros((2, len(overhangs)))
    for _ in range(90):
        car = env.telemetry()
        path = track.centre + sign * (edge + overhangs[:, None]) * track.leftward
        ahead = (np.round(car["s"] / track.spacing).astype(int)[:, None] + np.arange(15)) % len(edge)
        seen = np.take_along_axis(path, ahead, 1) - (car["position"] @ [1, 1j, 0])[:, None]
        aim = seen[np.arange(len(seen)), (np.abs(seen) > 3.0).argmax(axis=1)] / np.exp(1j * car["yaw"])
        infos = env.step(np.column_stack([4 * np.angle(aim), 0.2 * (4.0 - car["speed"])]).clip(-1, 1))[4]
        most_out, touched = np.maximum(most_out, car["tyres_out"]), touched + infos["wall_contact"]
    assert (env.telemetry()["s"] > (apex + 3) * track.spacing)[most_out == 2].all()
    assert (most_out == 2).any()
    assert not touched[most_out <= 2].any()


def test_a_wall_that_the_file_puts_close_stays_close(track_of, stadium):
    stations = track_of(stadium(), runoff=1.5).stations
    np.testing.assert_allclose([stations["left_wall"], stations["right_wall"]], 7.5)
    np.testing.assert_allclose([stations["left_width"], stations["right_width"]], 6.0)
    assert stations["left_kerb"].max() == pytest.approx(1.0)


def test_a_wall_between_touching_stretches_is_on_neither_road(track_of):
    angle = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    waist = 6.5 + 80 * np.cos(angle) ** 2  # the two roads, 12 m wide, pass 1 m apart
    track = track_of(400 * np.cos(angle) + 1j * waist * np.sin(angle))
    station = track.stations[np.abs(track.centre).argmin()]
    assert station["left_wall"] + station["left_width"] < 13.0
    assert station["left_wall"] - station["left_width"] > 2.5
    assert station["right_width"] == pytest.approx(6.0)


def test_a_narrow_road_keeps_its_width_in_a_hairpin(track_of, stadium):
    track = track_of(stadium(0.5, radius=4.5, straight=400.0), width=4.0)
    assert (track.stations["left_width"] + track.stations["right_width"]).min() > 3.9
