"""The `traffic` group, against scenes worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from task.observation_scenes import RADIUS, Scene, circle, stadium

GAP, NEARNESS, OFFSET, ALONG, ACROSS, OVERLAP, BRAKING, SINE, COSINE, TEAM_MATE = range(1, 11)
STEERING, THROTTLE, BRAKE = range(11, 14)


def entries(scene, way, car=0):
    return scene.seen_by(car, f"traffic_{way}").reshape(-1, 14)


def test_a_slower_car_ahead_and_the_same_pair_seen_from_the_front():
    # 24.6 m between centres leaves 20 m between bumpers, in which losing 10 m/s takes 2.5 m/s².
    cars = [{"s": 0.0, "offset": -1.0, "speed": 35.0}, {"s": 24.6, "offset": 1.25, "speed": 25.0}]
    scene = Scene(stadium(), cars, "traffic")
    expected = np.array([1, 24.6 / 50, 4 / 24, 2.25 / 4, -1, 0, 0.75, 0.25, 0, 1, 0, 0, 0, 0])
    assert_allclose(entries(scene, "ahead"), [expected, *np.zeros((3, 14))], atol=1e-3)
    assert not entries(scene, "behind").any()
    expected[[GAP, OFFSET, ALONG]] *= -1
    assert_allclose(entries(scene, "behind", car=1), [expected, np.zeros(14)], atol=1e-3)


@pytest.mark.parametrize(("speed", "braking"), [(20.0, 0.0), (0.0, 3.0)])
def test_braking_is_nothing_for_a_car_that_pulls_away_and_has_a_ceiling(speed, braking):
    scene = Scene(stadium(), [{"s": 0.0, "speed": 15.0}, {"s": 5.0, "speed": speed}], "traffic")
    assert entries(scene, "ahead")[0, BRAKING] == pytest.approx(braking)


def test_a_car_across_the_road_blocks_a_wider_lane():
    cars = [{"s": 0.0, "speed": 20.0}, {"s": 23.3, "offset": 3.2, "speed": 5.0, "heading": -np.pi / 2}]
    seen = entries(Scene(stadium(), cars, "traffic"), "ahead")[0]
    assert_allclose(seen[[NEARNESS, ALONG, ACROSS, OVERLAP, BRAKING]], [4 / 24, -2, -1, 1, 1], atol=1e-3)
    assert_allclose(seen[[SINE, COSINE]], [-1, 0], atol=1e-3)
    cars[1]["heading"] = 0.0
    assert entries(Scene(stadium(), cars, "traffic"), "ahead")[0, OVERLAP] == 0


@pytest.mark.parametrize("offset", [-4.0, 4.0])
def test_a_car_in_the_same_lane_of_a_bend_is_dead_ahead_at_that_lanes_distance(offset):
    cars = [{"s": s, "offset": offset, "speed": 20.0} for s in (10.0, 30.0)]
    seen = entries(Scene(circle(), cars, "traffic"), "ahead")[0]
    assert seen[GAP] * 50 == pytest.approx(20 * (RADIUS - offset) / RADIUS, abs=0.02)
    assert_allclose(seen[[OFFSET, ALONG, ACROSS, SINE, COSINE, OVERLAP]], [0, 0, 0, 0, 1, 1], atol=1e-3)


def test_a_mirrored_scene_changes_only_the_signs_of_what_points_left():
    def seen(turn):
        places = ((50.0, 1.0, 0.1), (65.0, -1.5, -0.4), (40.0, 3.0, 0.3))
        cars = [{"s": s, "offset": turn * y, "speed": 70 - s, "heading": turn * angle} for s, y, angle in places]
        scene = Scene(circle(turn=turn), cars, "traffic").step((0.2 * turn, 0.5))
        return np.concatenate([entries(scene, way, car) for way in ("ahead", "behind") for car in range(3)])

    signs = np.ones(14)
    signs[[OFFSET, ACROSS, SINE, STEERING]] = -1
    assert np.abs(seen(1)).max(axis=0)[signs < 0].min() > 0.1
    assert_allclose(seen(-1), seen(1) * signs, atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "ahead", "behind"),
    [
        ({}, [6, 20, 74, 90], [-6, -19]),
        ({"traffic_ahead": 7, "traffic_behind": 4}, [6, 20, 74, 90, 149, 0, 0], [-6, -19, -49, 0]),
        ({"traffic_ahead": 1, "traffic_behind": 0}, [6], []),
    ],
)
def test_the_nearest_cars_in_sight_come_first_on_both_sides_of_the_start_line(settings, ahead, behind):
    places = [0, 74, -49, 20, 155, -6, 149, 90, -55, -19, 6]
    scene = Scene(stadium(), [{"s": s} for s in places], "traffic", settings)
    for way, gaps in (("ahead", ahead), ("behind", behind)):
        assert_allclose(entries(scene, way)[:, GAP] * 50, gaps, atol=1e-2)
        assert_allclose(entries(scene, way)[:, 0], np.not_equal(gaps, 0))


def test_cars_exactly_abreast_are_listed_once():
    scene = Scene(stadium(), [{"s": 10.0, "offset": offset} for offset in (0.0, 3.0, -3.0)], "traffic")
    for car in range(3):
        assert entries(scene, "ahead", car)[:, 0].sum() + entries(scene, "behind", car)[:, 0].sum() == 2


def test_team_mates_and_their_latest_controls_show():
    scene = Scene(stadium(), [{"s": s, "speed": 20.0} for s in (40, 0, 20)], "traffic", teams=["red", "red", "blue"])
    for action, controls in (((0.05, 0.7), [0.05, 0.7, 0]), ((-0.05, -0.4), [-0.05, 0, 0.4])):
        seen = entries(scene.step(action), "ahead", car=1)
        assert_allclose(seen[:2, TEAM_MATE:], [[0, 0, 0, 0], [1, *controls]], atol=1e-6)


def test_contact_and_slipstream_are_those_of_the_opponents_group():
    scene = Scene(stadium(), [{"s": 0.0, "speed": 40.0}, {"s": 6.0, "speed": 20.0}], ("traffic", "opponents")).step()
    assert scene["traffic_contact"] == scene["car_contact"] == 1
    assert scene["traffic_slipstream"] == scene["slipstream"] > 0


def test_a_ghost_sees_the_car_that_it_must_clear():
    scene = Scene(stadium(), [{"s": 10.0}, {"s": 17.0}], "traffic").step(steps=52)
    assert scene.env.telemetry()["ghost"].tolist() == [False, True]
    assert entries(scene, "behind", car=1)[:, 0].tolist() == [1, 0]
