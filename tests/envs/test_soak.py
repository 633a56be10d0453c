"""Random and hostile driving on every circuit. `pytest --soak-steps 20000000` makes it a long run."""

import math

import numpy as np
import psutil
import pytest

import gt_race_env

TRACKS = ["club", "coast", "endurance", "lakeside", "oval", "generated:1", "generated:2"]
CARS = 20
HABIT_STEPS = 40  # before each car draws another way of driving
WARM_HABITS = 4  # by then there has been a crash of each kind, which opens a PyBullet client of 28 MB
MOST_GROWTH = 20e6  # bytes
SCALES = {name: {"low": 0.7, "high": 1.3} for name in ("mass_scale", "power_scale", "grip_scale")}
SELF_PLAY = {"start": "pack", "laps": None, "respawn": True, "terminate_on": "wall", "vary": SCALES, "max_cycles": 150}


def hostile_actions(env, cars, habits, random):
    """By habit: racing, noise, bang-bang, flat out weaving, a wall at full speed, ramming, the wrong way, spinning."""
    count = len(habits)
    noise, flat_out = random.uniform(-1, 1, (count, 2)), np.ones(count)
    places = (cars["position"][:, 0] + 1j * cars["position"][:, 1]).reshape(-1, CARS)
    others = places[:, None, :] - places[:, :, None] + 1e9 * np.eye(CARS)
    nearest = np.take_along_axis(others, np.abs(others).argmin(axis=2)[..., None], axis=2).ravel()
    steerings = [
        noise[:, 0],
        np.sign(cars["offset"]) * 0.7 - cars["heading"],
        3 * np.angle(nearest * np.exp(-1j * cars["yaw"])),
        2 * np.angle(-np.exp(-1j * cars["heading"])),
        1e6 * flat_out,
    ]
    ways = [env.builtin_actions(), noise, np.sign(noise), *(np.column_stack([each, flat_out]) for each in steerings)]
    return np.array(ways)[habits, np.arange(count)]


def beyond_the_walls(track, s, offset):
    stations = track.stations
    along = np.arange(len(stations)) * track.spacing
    left, right = (np.interp(s, along, stations[wall], period=track.length) for wall in ("left_wall", "right_wall"))
    return (offset > left) | (offset < -right)


@pytest.mark.parametrize(
    ("options", "share"), [({"start": "rolling", "max_cycles": 600}, 0.6), (SELF_PLAY, 0.4)], ids=["races", "self-play"]
)
def test_nothing_leaves_its_bounds_and_memory_stays_flat(options, share, pytestconfig):
    env = gt_race_env.vector_env(
        len(TRACKS),
        track=TRACKS,
        num_cars=CARS,
        car=(["gt3", "road", "prototype"] * 7)[:CARS],
        observation=("car", "course", "opponents", "race", "lidar", "curvature", "walls", "traffic"),
        **options,
    )
    env.reset(seed=0)
    random, space, cars = np.random.default_rng(0), env.single_observation_space, env.telemetry()
    memory, wall_contacts, car_contacts = [], 0, 0
    for step in range(math.ceil(share * pytestconfig.getoption("--soak-steps") / env.num_envs)):
        if step % HABIT_STEPS == 0:
            habits = np.maximum(random.integers(-7, 8, env.num_envs), 0)  # half race, which brings them to speed
            memory.append(psutil.Process().memory_info().rss)
        observations, rewards, _, _, infos = env.step(hostile_actions(env, cars, habits, random))
        cars = env.telemetry()
        assert ((observations >= space.low) & (observations <= space.high)).all()  # which NaN fails too
        assert all(np.isfinite(values).all() for values in (rewards, *infos.values(), *cars.values()))
        for track, s, offset in zip(env.tracks, *(cars[key].reshape(-1, CARS) for key in ("s", "offset")), strict=True):
            assert not beyond_the_walls(track, s, offset).any(), (track.name, step)
        wall_contacts += infos["wall_contact"].sum()
        car_contacts += infos["car_contact"].sum()
    assert wall_contacts > 300 and car_contacts > 300
    assert max(memory[len(memory) // 2 :]) - memory[max(len(memory) // 4, WARM_HABITS)] < MOST_GROWTH
