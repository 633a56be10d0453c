"""The `walls` group, on a straight whose walls are known exactly."""

import numpy as np
from numpy.testing import assert_allclose
from proving_ground import stadium
from task.observation_scenes import Scene

import gt_race_env


def pinched():
    """8 m of road each side, and walls at 12 m but for two pinches. The right one is just past the start line."""
    plain = stadium()
    stations = plain.stations.copy()
    s = np.arange(len(stations)) * plain.spacing
    stations["left_wall"] = np.interp(s, [500, 520, 524, 544], [12, 10, 10, 12])
    stations["right_wall"] = np.interp(s, [20, 22, 28, 30], [12, 11.5, 11.5, 12])
    return gt_race_env.Track("pinched", plain.length, stations)


def test_the_distance_to_each_wall_is_from_the_middle_of_the_car():
    scene = Scene(pinched(), [{"s": 505.0, "offset": 3.0, "heading": 1.0}], "walls")
    assert_allclose(scene["wall_distance"] * 10, [11.5 - 3, 12 + 3], atol=1e-4)


def test_each_stretch_gives_its_least_runoff_over_the_next_three_seconds():
    scene = Scene(pinched(), [{"s": 410.5, "speed": 50.0}], "walls", {"walls_stretches": 3})  # 50 m each
    assert_allclose(scene["runoff_left"] * 10, [4, 3, 2], atol=0.01)
    assert_allclose(scene["runoff_right"] * 10, 4)


def test_a_slow_car_sees_sixty_metres_and_across_the_start_line():
    scene = Scene(pinched(), [{"s": -21.0}], "walls")  # 10 m each, so the fifth is from 19 to 29 m
    assert_allclose(scene["runoff_right"] * 10, [4, 4, 4, 4, 3.5, 3.5], atol=0.01)
