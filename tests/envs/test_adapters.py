"""What other libraries do to an env either takes effect or is refused."""

import copy
import functools
import inspect
import pickle

import gymnasium
import numpy as np
import pytest
import supersuit
from envs.support import COAST, step_all
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env import RaceError

ID = "gt_race_env:GTRace-v0"
CONSTRUCTORS = [gt_race_env.parallel_env, gt_race_env.env, gt_race_env.vector_env, gt_race_env.sb3_env]


def single_env(**options):
    return gymnasium.make(ID, **options).unwrapped


def episode_length(env):
    env.reset(seed=0)
    brake = np.broadcast_to([0, -1], env.action_space.shape).astype(np.float32)
    return next((step for step in range(1, 201) if np.any(env.step(brake)[3])), None)


@pytest.mark.parametrize(
    "make", [gymnasium.make, gymnasium.make_vec, lambda *id, **options: gymnasium.make_vec(*id, 1, "sync", **options)]
)
@pytest.mark.parametrize(
    ("limits", "length"),
    [
        ({}, 150),
        ({"max_episode_steps": 180}, 180),
        ({"max_cycles": 180}, 180),
        ({"max_episode_steps": 9, "max_cycles": 180}, 9),
        ({"max_episode_steps": 180, "max_cycles": 9}, 9),
        ({"max_episode_steps": -1}, None),
    ],
)
def test_gymnasiums_time_limit_replaces_our_default(make, limits, length):
    assert episode_length(make(ID, track="club", decision_hz=1, observation="car", **limits)) == length


def test_an_env_made_from_a_spec_keeps_its_time_limit():
    spec = gymnasium.make(ID, track="club", decision_hz=1, max_episode_steps=180).spec
    assert episode_length(gymnasium.make(spec)) == 180


@pytest.mark.parametrize("make", CONSTRUCTORS)
def test_a_constructor_shows_and_documents_every_option(make):
    parameters = inspect.signature(make).parameters
    assert parameters["grip_scale"].default == 1 and parameters["grip_scale"].annotation is float
    assert parameters["laps"].default == make(track="club").laps
    assert [name for name in parameters if f"\n    {name}: " not in make.__doc__] == []
    assert pickle.loads(pickle.dumps(make)) is make


@pytest.mark.parametrize("make", [*CONSTRUCTORS, single_env])
def test_no_option_but_the_time_limit_can_be_assigned(make):
    env = make(track="club", grip_scale=0.8)
    for name in inspect.signature(gt_race_env.parallel_env if make is single_env else make).parameters:
        if name != "max_cycles":
            with pytest.raises(RaceError, match=f"{name} cannot be assigned"):
                setattr(env, name, object())
    env.max_cycles = 7
    assert (env.grip_scale, env.max_cycles, env.unwrapped.max_cycles) == (0.8, 7, 7)


def test_an_option_cannot_be_set_through_wrappers_or_slots():
    for assign in (
        gymnasium.make(ID, track="club").set_wrapper_attr,
        gymnasium.make_vec(ID, 2, track="club").set_attr,
        gymnasium.make_vec(ID, 2, "sync", track="club").set_attr,
        gt_race_env.sb3_env(2, track="club").set_attr,
        functools.partial(gt_race_env.sb3_env(2, track="club").env_method, "set_wrapper_attr"),
    ):
        with pytest.raises(RaceError, match="make another env with grip_scale="):
            assign("grip_scale", 0.3)


def test_each_sb3_slot_answers_for_its_own_race():
    env = gt_race_env.sb3_env(2, num_cars=2, track=["club", "oval"], laps=1)
    assert env.seed(5) == [5, 5, 6, 6]
    env.set_options([{}, {}, *[{"cars": [{"s": 50.0}, {"s": 90.0}]}] * 2])
    env.reset()
    assert env.results(0) != env.results(1)
    assert env.env_method("results", indices=[2, 1]) == [env.results(1), env.results(0)]
    assert env.get_attr("placements", np.int64(3))[0]() == env.placements(1)
    assert env.env_method("telemetry", indices=-1)[0]["s"] == pytest.approx([50, 90], abs=0.01)
    assert_equal(env.env_method("builtin_actions", 0.5, indices=[3]), [env.builtin_actions(0.5)[3]])
    assert [track.name for track in env.get_attr("track")] == ["club", "club", "oval", "oval"]
    assert env.get_attr("par_time", [1, 2]) == env.env_method("get_wrapper_attr", "par_time")[1:3] == [*env.par_times]
    assert env.has_attr("grip_scale") and not env.has_attr("action_masks")
    env.set_attr("max_cycles", 1)
    assert env.step(np.zeros((4, 2)))[2].all()
    for mistake, message in [
        (lambda: env.set_attr("max_cycles", 5, indices=[0, 1]), "whole batch"),
        (lambda: env.env_method("snapshot", indices=0), "whole batch"),
        (lambda: env.set_attr("grip", 0.3), "no attribute 'grip'"),
        (lambda: env.env_method("reset"), "batch's own reset"),
        (lambda: env.env_method("results", 1), "leave out the race"),
        (lambda: env.set_options([{}, {"track": "oval"}, {}, {}]), "same reset options"),
    ]:
        with pytest.raises(RaceError, match=message):
            mistake()


def test_a_vector_env_answers_as_gymnasiums_own_does():
    options = {"track": "club", "bots": 1, "render_mode": "rgb_array"}
    ours, theirs = gymnasium.make_vec(ID, 3, **options), gymnasium.make_vec(ID, 3, "sync", **options)
    for env in (ours, theirs):
        env.set_attr("max_cycles", [4, 4, 4])
        env.reset(seed=3)
        env.step(np.zeros((3, 2), np.float32))
    for name in ("results", "events", "builtin_actions", "render", "max_cycles", "par_time", "bots"):
        assert_equal(ours.call(name), theirs.call(name), name)
    assert ours.get_attr("observation_space") == theirs.get_attr("observation_space")
    assert [each.random() for each in ours.get_attr("np_random")] == [each.random() for each in theirs.np_random]
    with pytest.raises(RaceError, match="same value"):
        ours.set_attr("max_cycles", [4, 5, 6])

    pictures, expected = ours.render(), theirs.render()
    ours.step(np.ones((3, 2), np.float32))  # a picture is of the moment that it was asked for
    assert_equal(np.array(pictures), np.array(expected))


def test_each_slots_picture_follows_its_own_car():
    env = gt_race_env.sb3_env(2, num_cars=2, track=["club", "oval"], render_mode="rgb_array")
    env.reset()
    pictures = env.get_images()
    assert len({picture.tobytes() for picture in pictures}) == 4
    assert_equal(env.render(), pictures[0])
    assert_equal(copy.deepcopy(pictures), tuple(pictures))


@pytest.mark.parametrize("make", [gt_race_env.parallel_env, gt_race_env.env, gt_race_env.vector_env, single_env])
def test_np_random_is_the_generator_that_starts_races(make):
    def start(seed=None):
        env.reset(seed=seed)
        return env.placements()

    env = make(track="club", start="spread")
    env.np_random = np.random.default_rng(7)
    assert start() == start(7)
    second = start()
    start(7), env.np_random.random()
    assert start() != second


def test_supersuit_skips_frames():
    env = supersuit.frame_skip_v0(gt_race_env.parallel_env(num_cars=2, track="club"), 3)
    env.reset(seed=0)
    step_all(env, COAST)
    assert env.unwrapped.telemetry()["time"] == pytest.approx(0.3)


@pytest.mark.parametrize("make", [gt_race_env.vector_env, gt_race_env.sb3_env])
def test_images_that_cannot_fit_in_memory_are_refused(make):
    pixels = {"camera_width": 1024, "camera_height": 1024}
    with pytest.raises(RaceError, match=r"10,000 races need [\d,.]+ GiB of memory"):
        make(10_000, num_cars=20, track="club", observation="camera", observation_options=pixels)
