import copy
import functools

import gymnasium
import numpy as np
import pytest
from envs.support import before_the_flag, reckless, warnings_are_errors
from numpy.testing import assert_equal
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecMonitor, VecNormalize

import gt_race_env

pytestmark = warnings_are_errors

SHORT_LIVES = {"track": "club", "bots": 2, "terminate_on": ("off_course",), "max_cycles": 22}
IMAGES = {"observation": ("car", "top_down")}
make_one = functools.partial(gymnasium.make, "gt_race_env:GTRace-v0")


@pytest.mark.parametrize("options", [{}, IMAGES])
def test_the_env_checker_has_no_complaint(options):
    check_env(make_one(track="club", **options).unwrapped)


def compare_episodes(ours, theirs):
    """Checks that they agree, and returns the values of TimeLimit.truncated with which episodes ended."""
    ours.seed(5), theirs.seed(5)
    assert_equal(ours.reset(), theirs.reset())
    assert ours.reset_infos == list(theirs.reset_infos)
    endings = set()
    for actions in reckless(70, ours.num_envs):
        observations, rewards, dones, infos = ours.step(actions)
        expected = theirs.step(actions)
        assert_equal((observations, rewards, dones), (expected[0], expected[1].astype(np.float32), expected[2]))
        assert (rewards.dtype, dones.dtype) == (np.float32, bool)
        assert_equal([{"TimeLimit.truncated": False} | info for info in infos], list(expected[3]))
        assert ours.reset_infos == list(theirs.reset_infos)
        endings |= {info["TimeLimit.truncated"] for info in infos if "terminal_observation" in info}
    return endings


@pytest.mark.parametrize(("races", "options"), [(20, {}), (8, IMAGES)])
def test_episodes_end_as_in_sb3s_own_vec_env(races, options):
    options = SHORT_LIVES | options
    theirs = DummyVecEnv([lambda: make_one(**options)] * races)
    assert compare_episodes(gt_race_env.sb3_env(races, **options), theirs) == {True, False}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_subprocess_workers_drive_the_same_races(start_method):
    workers = SubprocVecEnv([functools.partial(make_one, **SHORT_LIVES)] * 2, start_method)
    assert compare_episodes(gt_race_env.sb3_env(2, **SHORT_LIVES), workers)
    workers.close()


def test_only_the_cars_still_racing_at_the_time_limit_are_bootstrapped():
    env = gt_race_env.sb3_env(num_cars=2, track="club", laps=1, max_cycles=2)
    env.set_options(before_the_flag(env, 1, 50))
    env.reset()
    _, _, dones, infos = env.step(np.zeros((2, 2)))
    assert dones.tolist() == [True, False] and not infos[0]["TimeLimit.truncated"]
    _, rewards, dones, infos = env.step(np.zeros((2, 2)))
    assert dones.tolist() == [False, True] and infos[1]["TimeLimit.truncated"]
    assert [info["active"] for info in infos] == [False, True]
    assert rewards[0] == 0


@pytest.mark.parametrize("kind", ["sb3_env", "SameStep", "NextStep"])
def test_a_race_that_has_ended_can_be_read_until_the_next_step(kind):
    options = {"track": "club", "laps": 1}
    if kind == "sb3_env":
        env = gt_race_env.sb3_env(**options)
        env.set_options(before_the_flag(env, 1)), env.reset()
    else:
        env = gt_race_env.vector_env(autoreset_mode=kind, **options)
        env.reset(options=before_the_flag(env, 1))
    for status, events in (("finished", ["lap"]), ("running", [])):
        env.step(np.zeros((1, 2)))
        for each in (env, copy.deepcopy(env)):
            assert (each.results()[0]["status"], [event["kind"] for event in each.events()]) == (status, events)


def test_a_seed_applies_to_the_next_reset_only():
    env = gt_race_env.sb3_env(2, track="club")
    env.seed(1)
    first = env.reset()
    assert not np.array_equal(env.reset(), first)
    env.seed(1)
    assert_equal(env.reset(), first)


def test_ppo_repeats_under_the_usual_wrappers():
    def train():
        env = gt_race_env.sb3_env(2, num_cars=2, track="club", max_cycles=10, observation="car")
        env = VecNormalize(VecFrameStack(VecMonitor(env), 2))
        model = PPO("MlpPolicy", env, n_steps=16, batch_size=32, n_epochs=1, seed=0, device="cpu").learn(128)
        return evaluate_policy(model, env, 4, return_episode_rewards=True)

    returns, lengths = train()
    assert lengths == [10] * 4
    assert train()[0] == returns
