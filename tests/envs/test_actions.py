"""Discrete actions, actions by race and car, and a fixed set of agents."""

import gymnasium
import numpy as np
import pytest
from envs.support import COAST, INTO_THE_WALL, before_the_flag, step_all
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_equal
from pettingzoo.test import api_test, parallel_api_test

import gt_race_env
from gt_race_env import DISCRETE_ACTIONS, RaceError
from gt_race_env.running import run_races

RACE = {"track": "club", "start": "rolling", "laps": None}
CHOICES = np.random.default_rng(0).integers(35, size=(20, 2))  # by step and car


def test_the_table_is_as_the_docs_say():
    assert DISCRETE_ACTIONS.shape == (35, 2)
    assert DISCRETE_ACTIONS[[0, 17, 5 * 5 + 1, 34]].tolist() == [[-1, -1], [0, 0], [0.5, -0.5], [1, 1]]
    with pytest.raises(ValueError, match="read-only"):
        DISCRETE_ACTIONS[0] = 0


def in_parallel(actions, **options):
    env = gt_race_env.parallel_env(num_cars=2, **options)
    env.reset(seed=0)
    for row in actions:
        env.step(dict(zip(env.agents, row, strict=True)))
    return env


def in_turn(actions, **options):
    env = gt_race_env.env(num_cars=2, **options)
    env.reset(seed=0)
    for row in actions:
        env.step(row[0]), env.step(row[1])
    return env


def alone(actions, **options):
    env = gymnasium.make("GTRace-v0", **options).unwrapped
    env.reset(seed=0)
    for row in actions:
        env.step(row[0])
    return env


def in_a_batch(actions, **options):
    env = gt_race_env.vector_env(1, num_cars=2, **options)
    env.reset(seed=0)
    for row in actions:
        env.step(row)
    return env


def in_sb3(actions, **options):
    env = gt_race_env.sb3_env(1, num_cars=2, **options)
    env.seed(0), env.reset()
    for row in actions:
        env.step(row)
    return env


@pytest.mark.parametrize("play", [in_parallel, in_turn, alone, in_a_batch, in_sb3])
def test_a_discrete_action_is_its_row_of_the_table(play):
    discrete, continuous = play(CHOICES, continuous_actions=False, **RACE), play(DISCRETE_ACTIONS[CHOICES], **RACE)
    assert_equal(discrete.telemetry(), continuous.telemetry())
    chosen, exact = discrete.builtin_actions(), continuous.builtin_actions()
    if isinstance(chosen, dict):
        assert discrete.action_space("car_1") == gymnasium.spaces.Discrete(35)
        chosen, exact = list(chosen.values()), list(exact.values())
    distances = np.linalg.norm(np.reshape(exact, (-1, 1, 2)) - DISCRETE_ACTIONS, axis=-1)
    assert_equal(np.ravel(chosen), distances.argmin(1))


@pytest.mark.parametrize("continuous", [True, False])
def test_a_batch_takes_actions_by_race_and_car(continuous):
    envs = [gt_race_env.vector_env(3, num_cars=2, continuous_actions=continuous, **RACE) for _ in range(2)]
    envs[0].reset(seed=0), envs[1].reset(seed=0), envs[0].action_space.seed(0)
    for _ in range(5):
        actions = envs[0].action_space.sample()
        assert_equal(envs[0].step(actions), envs[1].step(actions.reshape(3, 2, *actions.shape[1:])))
    with pytest.raises(RaceError, match=r"shape \(6,.* or \(3, 2"):
        envs[0].step(actions.reshape(2, 3, *actions.shape[1:]))


@pytest.mark.parametrize("action", [-1, 35, 2.0, None, COAST, "3"])
def test_a_bad_discrete_action_is_refused(action):
    race = gt_race_env.parallel_env(num_cars=2, continuous_actions=False, **RACE)
    races = gt_race_env.vector_env(1, num_cars=2, continuous_actions=False, **RACE)
    race.reset(), races.reset()
    with pytest.raises(RaceError, match="car_1 must be a whole number from 0 to 34"):
        race.step({"car_0": 0, "car_1": action})
    with pytest.raises(RaceError, match="a whole number from 0 to 34"):
        races.step([0, action])


def test_the_built_in_driver_races_as_well_on_discrete_actions():
    options = {"num_races": 2, "track": ["oval", "generated:3"], "laps": 1, "start": "rolling"}
    for exact, rounded in zip(*(run_races(1.0, continuous_actions=on, **options) for on in (True, False)), strict=True):
        assert rounded.result()["status"] == "finished" and rounded.result()["penalty"] == 0
        assert rounded.result()["race_time"] == pytest.approx(exact.result()["race_time"], rel=0.01)


def test_a_bot_may_give_discrete_actions():
    drivers = [lambda seen: np.full(len(seen), 5 * 4 + 3), lambda seen: np.tile([0.2, 0.5], (len(seen), 1))]
    envs = [in_a_batch(np.zeros((10, 2, 2)), bots=2, bot_drivers=driver, **RACE) for driver in drivers]
    assert_equal(envs[0].telemetry(), envs[1].telemetry())
    assert envs[0].telemetry()["steering"][2:] == pytest.approx(0.2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keep_agents", [True, False])
def test_the_libraries_own_checks_pass(keep_agents):
    options = {"track": "club", "start": "spread", "terminate_on": "off_course", "continuous_actions": False}
    parallel_api_test(gt_race_env.parallel_env(num_cars=3, keep_agents=keep_agents, **options), 100)
    api_test(gt_race_env.env(num_cars=3, keep_agents=keep_agents, **options), 100)
    check_env(gymnasium.make("GTRace-v0", keep_agents=keep_agents, **options).unwrapped, skip_render_check=True)


def test_a_kept_agent_idles_until_the_race_ends():
    kept, usual = (gt_race_env.parallel_env(num_cars=2, track="club", laps=1, keep_agents=on) for on in (True, False))
    for env in (kept, usual):
        env.reset(seed=0, options=before_the_flag(env, 10, 40))
    idle = 0
    while usual.agents:
        assert kept.agents == ["car_0", "car_1"]
        (_, rewards, terminations, truncations, infos), expected = step_all(kept), step_all(usual)
        assert rewards == {"car_0": 0.0} | expected[1]
        assert infos["car_0"]["active"] == ("car_0" in expected[1])
        assert terminations == dict.fromkeys(rewards, not usual.agents) and not any(truncations.values())
        idle += "car_0" not in expected[1]
    assert idle > 5 and kept.agents == []


def test_the_time_limit_ends_kept_agents_with_the_flags_that_they_earned():
    env = gt_race_env.parallel_env(num_cars=2, track="club", terminate_on="wall", max_cycles=30, keep_agents=True)
    env.reset(seed=0, options={"cars": [INTO_THE_WALL, {"s": 0.0}]})
    *_, (_, _, terminations, truncations, infos) = (step_all(env) for _ in range(30))
    assert terminations == {"car_0": True, "car_1": False} and truncations == {"car_0": True, "car_1": True}
    assert not infos["car_0"]["active"]
