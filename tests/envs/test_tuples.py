"""The tuple form, called as EPyMARL's `GymmaWrapper` and Mava's `UoeWrapper` call it."""

import gymnasium
import numpy as np
import pytest
from envs.support import before_the_flag, warnings_are_errors
from gymnasium import spaces
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env import RaceError

ID = "gt_race_env:GTRaceTuple-v0"
RACE = {"num_cars": 3, "track": "club", "start": "spread", "laps": None, "max_cycles": 30, "terminate_on": "off_course"}


@warnings_are_errors
def test_it_is_the_parallel_env_with_a_fixed_set_of_cars():
    env, race = gymnasium.make(ID, **RACE), gt_race_env.parallel_env(continuous_actions=False, **RACE)
    assert env.unwrapped.n_agents == 3 and env.action_space == spaces.Tuple([spaces.Discrete(35)] * 3)
    env.unwrapped.seed(4)
    assert_equal(env.reset()[0], list(race.reset(seed=4)[0].values()))
    idle = 0
    while race.agents:
        actions = np.array([34, 15, 15])  # one car leaves the road, and the others stop
        observations, rewards, terminated, truncated, info = env.step(actions)
        expected = race.step(dict(zip(race.possible_agents, actions, strict=True)))
        assert observations in env.observation_space
        assert_equal(observations[2], expected[0]["car_2"])
        assert_equal(env.unwrapped.state(), race.state())
        assert rewards == [expected[1].get(agent, 0.0) for agent in race.possible_agents]
        assert terminated is False and truncated is info["episode_limit"] is (not race.agents)
        assert all(isinstance(value, float | bool) for value in info.values())
        idle += info["active"] == pytest.approx(2 / 3)
    assert idle
    assert_equal(env.reset()[0], list(race.reset()[0].values()))  # the seed is for one reset, and then goes on


def test_it_terminates_when_the_last_car_finishes():
    env = gymnasium.make(ID, num_cars=2, track="club", laps=1).unwrapped
    env.reset(options=before_the_flag(env, 10, 40))
    flags = [env.step([17, 17])[2:4] for _ in range(10)]
    assert flags == [(False, False)] * 10 and env.results()[0]["status"] == "finished"
    while not any(ending := env.step(env.builtin_actions())[2:4]):
        pass
    assert ending == (True, False)
    with pytest.raises(RuntimeError, match="race is over"):
        env.step([17, 17])


@pytest.mark.parametrize("actions", [[1], 3, {"car_0": 1, "car_1": 1}])
def test_it_needs_an_action_for_each_car(actions):
    env = gymnasium.make(ID, num_cars=2, track="club")
    env.reset()
    with pytest.raises(RaceError, match="each of the 2 cars"):
        env.step(actions)
