import copy
import functools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from envs.support import before_the_flag, reckless, warnings_are_errors
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from numpy.testing import assert_equal

import gt_race_env

pytestmark = warnings_are_errors

ID = "gt_race_env:GTRace-v0"
MODES = pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
SHORT_LIVES = {"track": "club", "bots": 2, "terminate_on": ("off_course",), "max_cycles": 22}


@pytest.mark.parametrize("options", [{}, {"scenario": "traffic_3"}, {"observation": ("car", "top_down")}])
def test_the_env_checker_has_no_complaint(options):
    check_env(gymnasium.make(ID, track="club", **options).unwrapped)


def test_the_id_works_in_a_new_process_without_torch():
    code = f"import gymnasium, sys; gymnasium.make({ID!r}, track='club').reset(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_defaults_suit_training():
    for env in (gymnasium.make(ID).unwrapped, gymnasium.make_vec(ID, 2), gt_race_env.vector_env(2)):
        env.reset(seed=0)
        assert (env.car_names, env.scenario_names, env.max_cycles) == (["car_0"], ("spread",), 1500)


def test_make_vec_gives_the_native_batch():
    env = gymnasium.make_vec(ID, num_envs=3, track="club", max_episode_steps=7)
    assert type(env) is type(gt_race_env.vector_env(track="club"))
    assert (env.num_envs, env.max_cycles) == (3, 7)
    assert env.observation_space.contains(env.reset(seed=0)[0])
    env.close(), env.close()


def masked(infos):
    """Vector infos without the values that their masks say to ignore."""
    values = {key: value for key, value in infos.items() if not key.startswith("_")}
    return {
        key: (infos[f"_{key}"], masked(value) if isinstance(value, dict) else list(value[infos[f"_{key}"]]))
        for key, value in values.items()
    }


@MODES
@pytest.mark.parametrize("observation", [("car", "course"), ("car", "top_down")])
def test_autoreset_matches_gymnasiums_own_vector_env(mode, observation):
    options = SHORT_LIVES | {"observation": observation}
    ours = gymnasium.make_vec(ID, 4, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, **options)
    assert ours.metadata["autoreset_mode"] is mode
    assert_equal(ours.reset(seed=5), theirs.reset(seed=5))
    ends, ended = np.zeros(2, int), np.zeros(4, bool)
    for actions in reckless(70, 4):
        (*got, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert_equal(got, expected)
        if mode is AutoresetMode.NEXT_STEP:
            expected_infos["active"] = ~ended  # Gymnasium does not say which steps it ignored
        assert_equal(masked(infos), masked(expected_infos))
        ended = got[2] | got[3]
        assert [part.dtype for part in got[1:]] == [part.dtype for part in expected[1:]]
        ends += got[2].sum(), got[3].sum()
    assert ends.all()


@MODES
def test_episode_statistics_are_right_under_the_wrapper(mode):
    env = gt_race_env.vector_env(3, autoreset_mode=mode, track="club", max_cycles=4, reward="progress")
    env = wrappers.RecordEpisodeStatistics(env)
    started, episodes = env.reset(seed=0)[1]["progress"], 0
    for _ in range(14):
        *_, truncations, infos = env.step(np.zeros((3, 2)))
        if truncations.any():
            gained = infos.get("final_info", infos)["progress"] - started
            assert infos["episode"]["l"].tolist() == [4, 4, 4]
            assert infos["episode"]["r"] == pytest.approx(gained)
            started, episodes = None, episodes + 1
        if started is None and (mode is AutoresetMode.SAME_STEP or not truncations.any()):
            started = infos["progress"]
    assert episodes == 3


def test_final_infos_survive_conversion_to_a_list():
    env = gt_race_env.vector_env(2, autoreset_mode="SameStep", track="club", max_cycles=1, observation="car")
    env = wrappers.DictInfoToList(env)
    env.reset(seed=0)
    infos = env.step(np.zeros((2, 2)))[-1]
    assert infos[1]["final_obs"].shape == (28,)
    assert infos[1]["final_info"]["reward_progress"] > 0


@pytest.mark.parametrize(("max_cycles", "last_flags"), [(9, [False, True]), (3, [False, False])])
def test_a_slot_that_is_done_early_idles_until_its_race_ends(max_cycles, last_flags):
    env = gt_race_env.vector_env(2, num_cars=2, track="club", laps=1, max_cycles=max_cycles)
    env.reset(options=before_the_flag(env, 1, 13))
    steps = [env.step(np.zeros((4, 2))) for _ in range(min(5, max_cycles))]
    _, rewards, terminations, truncations, infos = steps[0]
    assert rewards[0] > 0 and infos["active"].all()
    for _, rewards, *_, infos in steps[1:]:
        assert rewards[::2].tolist() == [0, 0] and (rewards[1::2] > 0).all()
        assert infos["active"].tolist() == [False, True] * 2
    assert terminations.tolist() == [True, False] * 2 and not truncations.any()
    assert not any(step[2].any() or step[3].any() or step[4]["race_over"].any() for step in steps[1:-1])
    _, _, terminations, truncations, infos = steps[-1]
    assert terminations.tolist() == last_flags * 2
    assert (terminations | truncations).tolist() == [False, True] * 2 and infos["race_over"].all()
    assert env.results(1)[0]["status"] == "finished"
    assert [env.step(np.zeros((4, 2)))[-1]["active"].sum() for _ in range(2)] == [0, 4]


def test_what_a_batch_returns_is_the_callers_to_keep_and_change():
    env = gt_race_env.vector_env(2, autoreset_mode="SameStep", track="club", max_cycles=1)
    env.reset(seed=0)
    actions = np.full((2, 2), 5, np.float32)
    actions.flags.writeable = False
    outcome = env.step(actions)
    saved = copy.deepcopy(outcome)
    later = env.step(actions)
    for values in (*later[:4], later[4]["_speed"], later[4]["speed"], *later[4]["final_obs"]):
        values[:] = 0
    assert_equal([*outcome[:4], masked(outcome[4])], [*saved[:4], masked(saved[4])])
    assert env.step(actions)[4]["_speed"].all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_workers_drive_the_same_races(context):
    native = gt_race_env.vector_env(2, num_threads=2, **SHORT_LIVES)
    native.reset(seed=1)
    actions = reckless(50, 2)
    expected = [native.step(row)[:4] for row in actions]  # so that threads are running at the fork
    workers = gymnasium.vector.AsyncVectorEnv(
        [functools.partial(gymnasium.make, ID, **SHORT_LIVES)] * 2, context=context
    )
    workers.reset(seed=1)
    assert_equal([workers.step(row)[:4] for row in actions], expected)
    workers.close(), native.close()


@pytest.mark.parametrize("observation", [["car"], ["car", "camera"]])
def test_a_batchs_observation_space_acts_as_gymnasiums_own(observation):
    env = gt_race_env.vector_env(3, track="club", observation=observation)
    expected = gymnasium.vector.utils.batch_space(env.single_observation_space, 3)
    assert env.observation_space == expected
    assert env.observation_space.sample() in expected and env.reset(seed=0)[0] in env.observation_space
