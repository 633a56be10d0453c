import math

import numpy as np
import pytest
from proving_ground import CAR_LENGTH, CAR_WIDTH, MASS, hold, scene, stadium
from scipy.spatial.transform import Rotation

import gt_race_env
from gt_race_env.physics.bullet import ContactSolver, import_pybullet
from gt_race_env.physics.queue import ORIENTATION, SPIN, VELOCITY

INERTIA = np.array([550.0, 2000.0, 2200.0])
MOTION = ("position", "orientation", "velocity", "angular_velocity")
DEEPEST_OVERLAP = 0.45  # m; a car is 2 m wide and a wall 6 m thick
WALL = 12.0


def crash(random, kind):
    """Placements that end in a crash within a second, at up to 110 m/s."""
    speed = random.uniform(20, 110)
    if kind == "wall":
        angle, side = random.uniform(0.08, math.pi / 2), random.choice([-1, 1])
        return [{"s": 500, "offset": side * 9, "speed": speed, "heading": side * angle}]
    if kind == "head_on":
        other = {"offset": random.uniform(-1.8, 1.8), "speed": random.uniform(20, 110), "heading": math.pi}
        return [{"s": 500, "speed": speed}, {"s": 510 + random.uniform(0, 4)} | other]
    if kind == "t_bone":
        other = {"s": 508 + random.uniform(0, 2), "offset": random.uniform(-2, 2), "heading": random.uniform(0, 6.28)}
        return [{"s": 500, "speed": speed}, other]
    lane = random.choice([0, 8.5])  # a pile-up, in the open or against the wall
    parked = [
        {"s": 510 + 5.2 * row, "offset": lane + random.uniform(-0.8, 0.8), "heading": random.uniform(-1, 1)}
        for row in range(4)
    ]
    return [{"s": 500 - 7 * row, "offset": lane + random.uniform(-1, 1), "speed": speed} for row in range(3)] + parked


def corners(telemetry):
    """Each car's footprint, by car, corner and axis."""
    local = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]]) * [CAR_LENGTH / 2, CAR_WIDTH / 2, 0]
    turned = np.einsum("cij,kj->cki", Rotation.from_quat(telemetry["orientation"]).as_matrix(), local)
    return (telemetry["position"][:, None] + turned)[..., :2]


def overlaps(footprints):
    """How far each pair of footprints must move to part, by separating axes; negative if they are apart."""
    edges = footprints[:, 1:3] - footprints[:, :2]
    axes = edges / np.linalg.norm(edges, axis=-1, keepdims=True)
    shadows = np.einsum("axi,bki->axbk", axes, footprints)
    low, high, cars = shadows.min(-1), shadows.max(-1), np.arange(len(footprints))
    depth = np.minimum(high[cars, :, cars][..., None] - low, high - low[cars, :, cars][..., None]).min(axis=1)
    return np.minimum(depth, depth.T) - 1e3 * np.eye(len(cars))


@pytest.fixture
def impacts(monkeypatch):
    """The motion of the queued cars before and after every trip through PyBullet."""
    trips, solve = [], ContactSolver.solve

    def watched(solver, queue, count):
        before = queue.motion[:count].copy()
        solve(solver, queue, count)
        trips.append((before, queue.motion[:count].copy(), queue.touched[:count].copy()))

    monkeypatch.setattr(ContactSolver, "solve", watched)
    return trips


def energy(motion):
    spin = Rotation.from_quat(motion[:, ORIENTATION:VELOCITY]).inv().apply(motion[:, SPIN : SPIN + 3])
    return 0.5 * MASS * (motion[:, VELOCITY:SPIN] ** 2).sum() + 0.5 * (INERTIA * spin**2).sum()


@pytest.mark.parametrize("kind", ["wall", "head_on", "t_bone", "pile_up"])
def test_250_crashes_neither_tunnel_nor_launch_nor_gain_energy(kind, impacts):
    random = np.random.default_rng(0)
    env = scene(*crash(random, kind), decision_hz=60)
    for _ in range(250):
        env.reset(options={"cars": crash(random, kind)})
        touched = False
        for _ in range(45):
            touched |= any(info["wall_contact"] or info["car_contact"] for info in hold(env, 1)[0])
            state = {name: env.batch.world.cars[name][0] for name in MOTION}
            footprints = corners(state)
            assert np.abs(footprints[..., 1]).max() < WALL + DEEPEST_OVERLAP
            assert overlaps(footprints).max() < DEEPEST_OVERLAP
            assert state["velocity"][:, 2].max() < 3
        assert touched
    assert max(energy(after) / energy(before) for before, after, hit in impacts if hit.any()) < 1.001


@pytest.mark.parametrize("kind", ["head_on", "t_bone"])
def test_impacts_between_cars_conserve_momentum(kind, impacts):
    random = np.random.default_rng(1)
    for _ in range(20):
        hold(scene(*crash(random, kind), track=stadium(half_width=60.0, wall=70.0)), 5)
    assert sum(hit.any() for *_, hit in impacts) >= 20
    for before, after, _ in impacts:
        assert after[:, VELOCITY:SPIN].sum(0) == pytest.approx(before[:, VELOCITY:SPIN].sum(0), abs=1e-9)


def test_pybullet_weighs_each_car_at_its_own_mass(impacts):
    """Two shunts in the same ticks, so that one pair of PyBullet's bodies must stand for both pairs of cars."""
    scales = np.array([0.7, 1.4, 1.2, 0.8])
    cars = [{"s": s, "speed": speed} for s, speed in ((100, 30), (106, 10), (500, 30), (506, 10))]
    hold(scene(*cars, mass_scale=scales.tolist()), 3)
    kicks = [(after - before)[:, VELOCITY] for before, after, hit in impacts if len(hit) == 4 and hit.all()]
    kick = max(kicks, key=lambda each: each[1])
    assert kick[1] > 5
    assert (scales * kick).reshape(2, 2).sum(1) == pytest.approx([0, 0], abs=1e-9)


def assert_steps_agree(fast, reference, actions):
    """Step both envs from the fast one's state, and return how many cars touched something."""
    reference.batch.world.cars[:] = fast.batch.world.cars
    infos, reference_infos = fast.step(actions)[4], reference.step(actions)[4]
    for name in MOTION:
        assert np.abs(fast.batch.world.cars[name] - reference.batch.world.cars[name]).max() < 1e-9
    flags = [
        [(info["wall_contact"], info["car_contact"]) for info in each.values()] for each in (infos, reference_infos)
    ]
    assert flags[0] == flags[1]
    return sum(map(any, flags[0]))


@pytest.mark.parametrize("kind", ["wall", "head_on", "t_bone", "pile_up"])
def test_the_shortcut_agrees_with_pybullet_through_crashes(kind):
    random, contacts = np.random.default_rng(2), 0
    for _ in range(10):
        cars = crash(random, kind)
        fast, reference = scene(*cars), scene(*cars, shortcut=False)
        for _ in range(12):
            contacts += assert_steps_agree(fast, reference, {car: random.uniform(-1, 1, 2) for car in fast.agents})
    assert contacts >= 10


@pytest.mark.parametrize("track", ["coast", "oval"])
def test_the_shortcut_agrees_with_pybullet_in_a_wild_mixed_race(track):
    options = {"num_cars": 12, "track": track, "start": "rolling", "car": ["road", "gt3", "prototype"] * 4}
    options |= {"mass_scale": [0.8, 1.0, 1.1, 1.3] * 3} if track == "oval" else {}
    fast, reference = gt_race_env.parallel_env(**options), gt_race_env.parallel_env(**options, shortcut=False)
    fast.reset(seed=0)
    reference.reset(seed=0)
    random, contacts = np.random.default_rng(3), 0
    for _ in range(250):
        actions = {car: action + random.normal(0, 0.7, 2) for car, action in fast.builtin_actions().items()}
        contacts += assert_steps_agree(fast, reference, actions)
    assert contacts > 30
    assert reference.batch.world.races["contact_car_ticks"][0] == 250 * 6 * 12
    assert fast.batch.world.races["contact_car_ticks"][0] < 250 * 6 * 12 / 4


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("degrees", [5, 15, 30, 45, 60, 90])
def test_top_speed_hits_never_pass_through_a_curved_or_banked_wall(side, degrees):
    for track in (stadium(straight=0.0, radius=40.0), stadium(bank=-0.3)):
        env = scene({"s": 100, "offset": 8 * side, "speed": 85, "heading": side * math.radians(degrees)}, track=track)
        touched = False
        for _ in range(20):
            touched |= hold(env, 1, (0, 1))[0][0]["wall_contact"]
            assert abs(env.telemetry()["offset"][0]) < WALL - 0.6
        assert touched


@pytest.mark.parametrize("side", [-1, 1])
def test_passing_5_cm_from_a_wall_is_no_contact(side):
    track = stadium(half_width=WALL)
    infos = hold(scene({"s": 100, "offset": side * (WALL - 1.05), "speed": 80}, track=track), 50, (0, 1))
    assert not any(step[0]["wall_contact"] for step in infos)


@pytest.mark.parametrize("radius", [None, 60.0, 300.0])
def test_scraping_a_wall_never_snags(radius):
    track = stadium(half_width=WALL) if radius is None else stadium(straight=0.0, radius=radius, half_width=WALL)
    for speed in range(20, 80, 6):
        env = scene(
            {"s": 10 + speed, "offset": 1.3 - WALL, "speed": speed, "heading": -0.02}, track=track, decision_hz=60
        )
        infos = [step[0] for step in hold(env, 240, (-0.15, 1))]
        assert sum(info["wall_contact"] for info in infos) > 100
        assert np.diff([info["speed"] for info in infos]).min() > -0.04 * speed
        assert infos[-1]["speed"] > 15
        assert env.telemetry()["offset"][0] > 0.8 - WALL


def test_the_users_own_pybullet_calls_cannot_reach_our_world():
    pybullet = import_pybullet()
    env = scene({"s": 100, "speed": 30}, {"s": 106, "speed": 10})
    assert any(infos[0]["car_contact"] for infos in hold(env, 5))
    with pytest.raises(pybullet.error, match="Not connected"):
        pybullet.setGravity(0, 0, -100)
