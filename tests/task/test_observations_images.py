"""The two images, against plane geometry and rays cast through their pixels."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.transform import Rotation
from task.observation_scenes import (
    HALF_WIDTH,
    RADIUS,
    TO_WALL,
    Scene,
    circle,
    line_at,
    ray_world,
    scattered,
    stadium,
    stations_near,
)

import gt_race_env
from gt_race_env.task.images.palette import CAR_COLOURS, COLOURS

SCENERY = ["sky", "ground", "run_off", "asphalt", "asphalt", "kerb", "kerb", "kerb", "wall", "wall"]
THINGS = np.array(SCENERY + [f"car_{car}" for car in range(20) for _ in range(3)])  # by row of COLOURS
SHARP = {"camera_antialias": False}
EYE_HEIGHT = 1.4  # m
UP = np.array([0.0, 0.0, 1.0])


def things_in(image):
    matches = (image[:, :, None] == COLOURS).all(axis=-1)
    assert matches.any(axis=-1).all()
    return THINGS[matches.argmax(axis=-1)]


def pixel_centres(height, width):
    """Rightwards and upwards, from -1 to 1."""
    return np.meshgrid((np.arange(width) + 0.5) * 2 / width - 1, 1 - (np.arange(height) + 0.5) * 2 / height)


def surface_at(distance, wall_thickness):
    limits = [HALF_WIDTH, TO_WALL, TO_WALL + wall_thickness]
    return np.array(["asphalt", "run_off", "wall", "ground"])[np.searchsorted(limits, np.abs(distance))]


def build(world, scene, first_car, metres):
    telemetry = scene.env.telemetry()
    stations = stations_near(scene.env.track, telemetry["s"][0], metres)
    world.add_band("asphalt", line_at(stations, stations["left_width"]), line_at(stations, -stations["right_width"]))
    for side, sign in (("left", 1), ("right", -1)):
        width, kerb, wall = (sign * stations[f"{side}_{part}"] for part in ("width", "kerb", "wall"))
        edge, kerb_edge, foot = (line_at(stations, offset) for offset in (width, width + kerb, wall))
        world.add_band("kerb", edge, kerb_edge)
        world.add_band("run_off", kerb_edge, foot)
        world.add_band("wall", foot, foot + UP)
    for car in range(first_car, len(telemetry["s"])):
        world.add_box(f"car_{car}", telemetry["position"][car], telemetry["orientation"][car])
    return telemetry["position"][0], Rotation.from_quat(telemetry["orientation"][0])


def assert_mostly_equal(drawn, expected):
    for thing in np.unique(expected):
        either = (drawn == thing) | (expected == thing)
        assert np.sum(either & (drawn != expected)) <= 2 + 0.03 * either.sum(), thing


@pytest.mark.parametrize(("height", "width", "degrees"), [(64, 64, 90), (48, 100, 60), (64, 64, 150)])
def test_camera_shows_a_straight_in_perspective(height, width, degrees):
    settings = SHARP | {"camera_height": height, "camera_width": width, "camera_fov_degrees": degrees}
    drawn = things_in(Scene(stadium(), [{"s": -150.0, "offset": 2.0}], "camera", settings)["camera"])
    right, up = np.array(pixel_centres(height, width)) * np.tan(np.radians(degrees / 2))
    drop = -up / 2
    expected = surface_at(2.0 - right * EYE_HEIGHT / drop, 0.0)
    height_at_wall = EYE_HEIGHT - drop * (TO_WALL + 2.0 * np.sign(right)) / np.abs(right)
    expected[(height_at_wall > 0) & (height_at_wall < 1)] = "wall"
    expected[drop < 0] = "sky"
    assert np.mean(drawn != expected) < 0.002


def test_camera_shows_a_car_at_its_size_and_place():
    scene = Scene(stadium(), [{"s": 0.0}, {"s": 2.3 + 4.0, "offset": 0.5}], "camera", SHARP)
    rows, columns = np.nonzero(things_in(scene["camera"]) == "car_1")
    # Its tail is 4 m away, where a metre is 8 columns or 16 rows. Its roof is 0.4 m below the eye, and ends at 8.6 m.
    assert (columns.min(), columns.max() + 1) == (32 - 12, 32 + 4)
    assert (rows.min(), rows.max() + 1) == (32 + 3, 32 + 22)


@pytest.mark.parametrize("name", ["club", "coast", "lakeside", "oval"])
def test_camera_agrees_with_rays_over_hills_and_banking(name):
    track, random = gt_race_env.load_track(name), np.random.default_rng(1)
    right, up = pixel_centres(64, 64)
    rays = np.stack([np.ones_like(up), -right, up / 2], axis=-1).reshape(-1, 3)
    drawn, expected = [], []
    for number, corner in enumerate(track.corners[:8]):
        cars = scattered(track, corner.apex - 20, random)
        cars[0]["heading"] *= number % 2
        scene = Scene(track, cars, "camera", SHARP)
        with ray_world() as world:
            position, turn = build(world, scene, 1, 300)
            eye = position + turn.apply(UP)
            names, _ = world.cast(eye, eye + 400 * turn.apply(rays))
        expected.append(names)
        drawn.append(things_in(scene["camera"]).ravel())
    drawn = np.where(np.isin(drawn, ["sky", "ground"]), "nothing", drawn)
    assert {"asphalt", "run_off", "wall"} < set(np.ravel(expected))
    assert_mostly_equal(drawn, np.array(expected))


def test_the_horizon_tilts_on_banking():
    sky = things_in(Scene(circle(bank=-0.2), [{"s": 50.0}], "camera", SHARP)["camera"]) == "sky"
    rows_per_column, _ = np.polyfit(np.arange(24), sky.sum(axis=0)[:24], 1)
    assert rows_per_column == pytest.approx(2 * 0.2, abs=0.04)  # a row spans half the angle of a column


@pytest.mark.parametrize(
    ("group", "settings", "doubled"),
    [
        ("camera", {}, {"camera_width": 128, "camera_height": 128}),
        ("top_down", {"top_down_metres": 40}, {"top_down_size": 128}),
    ],
)
def test_antialiasing_is_the_mean_of_an_image_twice_the_size(group, settings, doubled):
    cars = [{"s": 20.0, "heading": 0.3}, {"s": 35.0, "offset": 3.0}]
    smooth = Scene(stadium(), cars, group, settings | {f"{group}_antialias": True})[group]
    large = Scene(stadium(), cars, group, settings | doubled | {f"{group}_antialias": False})
    close = np.abs(large[group].reshape(64, 2, 64, 2, 3).mean(axis=(1, 3)) - smooth) < 1
    assert close.mean() > 0.995


@pytest.mark.parametrize("heading", [0.0, 1.0, -2.5])
def test_top_down_turns_with_the_car(heading):
    scene = Scene(stadium(), [{"s": 100.0, "offset": 2.2, "heading": heading}], "top_down")
    right, up = np.array(pixel_centres(64, 64)) * 32
    expected = surface_at(2.2 + up * np.sin(heading) - right * np.cos(heading), 1.0)
    expected[30:34, 31:33] = "car_0"
    assert np.mean(things_in(scene["top_down"]) != expected) < 0.001


@pytest.mark.parametrize(("centre", "x", "y"), [((0, 0), 0, 0), ([20.0, -35.0], 20, -35), (50 * np.pi, 0, RADIUS)])
def test_a_fixed_top_down_is_a_map_with_y_upwards(centre, x, y):
    settings = {"top_down_centre": centre, "top_down_metres": 256, "top_down_size": 200}
    drawn = things_in(Scene(circle(), [{"s": 25 * np.pi, "heading": 1.0}], "top_down", settings)["top_down"])
    right, up = np.array(pixel_centres(200, 200)) * 128
    points = x + right + 1j * (y + up)
    assert abs(points[drawn == "car_0"].mean() - RADIUS * np.exp(0.25j * np.pi)) < 0.7
    bare = ~np.isin(drawn, ["car_0", "kerb"])
    assert_mostly_equal(drawn[bare], surface_at(np.abs(points) - RADIUS, 1.28)[bare])


@pytest.mark.parametrize("name", ["club", "lakeside", "oval"])
def test_top_down_and_its_masks_agree_with_rays(name):
    track, random = gt_race_env.load_track(name), np.random.default_rng(2)
    right, up = np.array(pixel_centres(64, 64)).reshape(2, -1) * 24
    drawn, expected = [], []
    for corner in track.corners[:6]:
        scene = Scene(track, scattered(track, corner.apex, random), "top_down", {"top_down_metres": 48})
        with ray_world() as world:
            position, _ = build(world, scene, 0, 300)
            points = position + Rotation.from_euler("z", scene.env.telemetry()["yaw"][0]).apply(
                np.c_[up, -right, 0 * up]
            )
            expected.append(world.cast(points + 50 * UP, points - 50 * UP)[0])
        things = things_in(scene["top_down"])
        assert_array_equal(scene.env.car_masks()[0], [things == f"car_{car}" for car in range(6)])
        drawn.append(things.ravel())
    assert_mostly_equal(np.where(np.isin(drawn, ["wall", "ground"]), "nothing", drawn), np.array(expected))


def test_top_down_shows_a_neighbouring_stretch_and_its_cars():
    track = stadium()
    scene = Scene(
        track, [{"s": 0.0}, {"s": track.length / 2}], "top_down", {"top_down_metres": 256, "top_down_size": 256}
    )
    rows, columns = np.nonzero(scene.env.car_masks()[0, 1])
    assert (rows.mean(), columns.mean()) == (127.5, 27.5)
    assert things_in(scene["top_down"])[10, 27] == "asphalt"


def test_twenty_cars_have_distinct_colours_and_each_sees_itself_in_the_first():
    settings = {"top_down_centre": 30.0, "top_down_metres": 80, "top_down_size": 80}
    cars = [{"s": 6.0 * (car // 2), "offset": 3.0 * (-1) ** car} for car in range(20)]
    scene = Scene(stadium(), cars, "top_down", settings)
    masks = scene.env.car_masks()
    assert masks.shape == (20, 20, 80, 80)
    assert (masks == masks[0]).all()
    for observer in (0, 7):
        for car in range(20):
            colours = np.unique(scene.seen_by(observer, "top_down")[masks[observer, car]], axis=0)
            assert_array_equal(colours, [CAR_COLOURS[car - observer]])
    assert min(np.linalg.norm(np.subtract(a, b)) for a, b in itertools.combinations(CAR_COLOURS, 2)) > 80


def test_masks_come_by_slot_and_include_the_bots():
    env = gt_race_env.vector_env(3, num_cars=2, bots=1, track="club", start="grid", observation="top_down")
    env.reset(seed=0)
    masks = env.car_masks()
    assert masks.shape == (6, 3, 64, 64)
    assert masks.any(axis=(2, 3)).all()
    assert_array_equal(masks[:, :, 32, 32], [[1, 0, 0], [0, 1, 0]] * 3)


def test_masks_need_the_image():
    with pytest.raises(ValueError, match="top_down"):
        Scene(stadium(), [{"s": 0}], "car").env.car_masks()
