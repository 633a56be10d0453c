"""A short race on each shipped circuit, pinned since the first release.

A failure means that saved policies would drive differently, which no release may make them do.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import gt_race_env

TRACKS = ["club", "coast", "endurance", "lakeside", "oval", "generated:0"]
REFERENCES = Path(__file__).parent / "samples" / "reference-races-v0.json"


def short_race(track):
    """Three kinds of car on fixed controls for 8 s: a shunt, then a turn into the run-off and the wall."""
    env = gt_race_env.parallel_env(
        num_cars=3,
        track=track,
        car=["gt3", "road", "prototype"],
        observation=("car", "course", "opponents", "race", "lidar", "curvature"),
    )
    env.reset(options={"cars": [{"s": 10, "speed": 30}, {"s": 20, "speed": 22}, {"s": 50, "speed": 25, "offset": 2}]})
    totals = np.zeros((2, 3))
    for step in range(80):
        actions = {"car_0": (0, 1 if step < 30 else -1), "car_1": (0.1 * np.sin(step / 3), 0.2), "car_2": (-0.2, 0.6)}
        observations, rewards, *_ = env.step(actions)
        totals += [list(rewards.values()), np.abs(list(observations.values())).sum(axis=1)]
    assert {"rear_end", "wall"} <= {event["kind"] for event in env.events()}
    return {
        "par": [env.par_time],
        "position": env.telemetry()["position"].ravel().tolist(),
        "returns": totals[0].tolist(),
        "observed": totals[1].tolist(),
    }


@pytest.mark.parametrize("track", TRACKS)
def test_the_world_is_as_it_was_released(track):
    expected = json.loads(REFERENCES.read_text())[track]
    for name, values in short_race(track).items():
        assert values == pytest.approx(expected[name], rel=1e-4, abs=1e-3), name
