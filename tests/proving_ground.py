"""Exact test circuits, and short ways to drive on them."""

import functools

import numpy as np

import gt_race_env
from gt_race_env.track.stations import STATION

MASS, GRAVITY = 1300.0, 9.81  # of the gt3
CAR_LENGTH, CAR_WIDTH = 4.6, 2.0


@functools.cache
def stadium(straight=3000.0, radius=150.0, half_width=8.0, wall=12.0, bank=0.0, kerb=0.0):
    """Two straights and two left-hand half circles. The first straight runs along x from the origin, so x is s."""
    half = straight + np.pi * radius
    count = round(half)
    s = np.arange(count) * 2 * half / count
    second, along = np.divmod(s, half)
    turned = np.maximum(along - straight, 0) / radius
    point = np.minimum(along, straight) + 1j * radius * (1 - np.exp(1j * turned))
    point = np.where(second, straight + 2j * radius - point, point)
    tangent = np.exp(1j * (turned + np.pi * second))
    stations = np.zeros(count, STATION)
    stations["x"], stations["y"] = point.real, point.imag
    stations["tangent_x"], stations["tangent_y"] = tangent.real, tangent.imag
    stations["curvature"], stations["bank"] = (along >= straight) / radius, bank
    for side in ("left", "right"):
        stations[f"{side}_width"], stations[f"{side}_wall"], stations[f"{side}_kerb"] = half_width, wall, kerb
    return gt_race_env.Track("stadium", 2 * half, stations)


def logged_lap(name, path, seed):
    """Write a lap as a data logger would: noisy fixes 15 to 30 m apart, and uneven points on the lines between them."""
    track, random = gt_race_env.load_track(name), np.random.default_rng(seed)
    s = np.arange(len(track.stations)) * track.spacing
    fixes, rows = np.cumsum(random.uniform(15, 30, len(s))) - 30, np.sort(random.uniform(0, track.length, len(s) // 3))
    true = [np.interp(fixes, s, track.stations[axis], period=track.length) for axis in "xyz"]
    table = [np.interp(rows, fixes, values + random.normal(0, 0.4, len(s))) for values in true]
    np.savetxt(path, np.transpose(table), "%.2f", ",", header="x,y,z")
    return path


def scene(*cars, **options):
    """A started race on the stadium with these placements, and no flag or time limit unless asked for."""
    defaults = {"track": stadium(), "laps": None, "max_cycles": 10**6, "observation": ["car"]}
    env = gt_race_env.parallel_env(num_cars=len(cars), **defaults | options)
    env.reset(seed=0, options={"cars": list(cars)})
    return env


def hold(env, steps, *actions):
    """Give each car its action (coasting by default) for some steps, and return each step's infos as a list by car."""
    actions = dict(zip(env.possible_agents, actions or [(0, 0)] * len(env.possible_agents), strict=True))
    return [list(env.step(actions)[4].values()) for _ in range(steps)]


def race_out(env, pace=None):
    """Let the built-in driver finish the race, and return the results by name."""
    while env.agents:
        env.step(env.builtin_actions(pace))
    return {result["name"]: result for result in env.results()}


def steer_to(env, car, offset, gain=1.0):
    """A steering action that brings a car to an offset on a straight."""
    telemetry = env.telemetry()
    wanted = np.clip(0.02 * gain * (offset - telemetry["offset"][car]), -0.2, 0.2)
    return float(np.clip(4 * (wanted - telemetry["heading"][car]) - 0.5 * telemetry["angular_velocity"][car, 2], -1, 1))
