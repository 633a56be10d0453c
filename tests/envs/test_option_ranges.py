"""The ends of each option's range work."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_equal
from proving_ground import stadium

import gt_race_env

CARS = pytest.mark.parametrize("car", ["road", "gt3", "prototype"])


@CARS
@pytest.mark.parametrize(
    ("options", "least_pace"),
    [
        ({"grip_scale": 0.2}, 0.9),
        ({"grip_scale": 2}, 0.9),
        ({"decision_hz": 3}, 0.9),
        ({"decision_hz": 2}, 0.8),
        ({"decision_hz": 1}, 0.6),
        ({"action_delay": 6}, 0.9),
        ({"action_delay": 60, "decision_hz": 4}, 0.9),
    ],
)
def test_the_built_in_driver_laps_cleanly(car, options, least_pace):
    env = gt_race_env.parallel_env(
        num_cars=1, car=car, track="club", start="rolling", laps=2, observation="car", **options
    )
    env.reset(seed=0)
    while env.agents:
        env.step(env.builtin_actions())
    assert [event["kind"] for event in env.events()] == ["lap", "lap"]
    assert env.par_time / env.results()[0]["best_lap"] > least_pace


def test_asking_the_built_in_driver_changes_nothing():
    asked = gt_race_env.vector_env(2, num_cars=2, bots=2, track="club", start="rolling", action_delay=20, decision_hz=3)
    asked.reset(seed=0)
    left_alone, swerve = copy.deepcopy(asked), np.tile([[0.5, 1.0], [-0.5, 1.0]], (2, 1))
    for _ in range(20):
        asked.builtin_actions()
        assert_equal(asked.step(swerve), left_alone.step(swerve))
    assert asked.events() == left_alone.events() != []


@CARS
@pytest.mark.parametrize("grip_scale", [1.3, 1.5, 2])
def test_a_car_slides_before_it_tips_over(car, grip_scale):
    steps_per_swerve, wide = np.arange(3, 15), stadium(half_width=40.0, wall=45.0)
    env = gt_race_env.vector_env(12, track=wide, car=car, grip_scale=grip_scale, observation="car")
    for speed in (15, 25, 40):
        env.reset(options={"cars": [{"s": 50, "speed": speed}]})
        for step in range(25):
            env.step(np.column_stack([(-1.0) ** (step // steps_per_swerve), np.full(12, 0.2)]))
            x, y, _, _ = env.telemetry()["orientation"].T
            assert np.degrees(np.arccos(1 - 2 * (x**2 + y**2))).max() < 10
