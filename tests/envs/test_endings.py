"""Where each car's episode ends in a batch, and how it comes back."""

import itertools

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env.running import run_races

MODES = ["NextStep", "SameStep", "Disabled"]
CRASHING = {"track": "club", "start": "pack", "terminate_on": ("wall", "off_course"), "observation": "car"}


def veering(cars):
    """The first car leaves the road within a second or two, the second later, and any others brake to a stop."""
    return np.array([[1.0, 0.5], [-0.15, 0.3], *[[0.0, -1.0]] * (cars - 2)], np.float32)


def parallel_transitions(seed, episodes, options):
    env = gt_race_env.parallel_env(**options)
    by_car, actions = {car: [] for car in env.possible_agents}, veering(len(env.possible_agents))
    for episode in range(episodes):
        before, _ = env.reset(seed=None if episode else seed)
        while env.agents:
            after, *outcome, _ = env.step(dict(zip(env.possible_agents, actions, strict=True)))
            for car in after:
                by_car[car].append((before[car], after[car], *(each[car] for each in outcome)))
            before = after
    return list(by_car.values())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cars", [2, 3])  # all crash; one is left at the time limit
def test_masked_by_active_a_batch_gives_the_transitions_of_parallel_env(mode, cars):
    options = CRASHING | {"num_cars": cars, "laps": None, "max_cycles": 90}
    env = gt_race_env.vector_env(3, autoreset_mode=mode, **options)
    (before, infos), by_slot = env.reset(seed=5), [[] for _ in range(env.num_envs)]
    assert infos["active"].all()
    for _ in range(300):
        after, rewards, terminations, truncations, infos = env.step(np.tile(veering(cars), (3, 1)))
        ended = terminations | truncations
        for slot in np.flatnonzero(infos["active"]):
            last = infos["final_obs"][slot] if mode == "SameStep" and ended[slot] else after[slot]
            by_slot[slot].append((before[slot], last, rewards[slot], terminations[slot], truncations[slot]))
        assert not rewards[~infos["active"]].any()
        if mode == "Disabled":
            after, _ = env.reset(options={"reset_mask": ended})
        else:
            assert not ended[~infos["active"]].any()
        before = after
    expected = [car for race in range(3) for car in parallel_transitions(5 + race, 3, options)]
    for ours, theirs in zip(by_slot, expected, strict=True):
        assert_equal(ours[: len(theirs)], theirs)
    assert len(expected[0]) != len(expected[1]) and expected[0][-1][3]


def test_sb3_is_told_once_on_the_step_that_a_car_ends():
    options = CRASHING | {"num_cars": 3, "laps": None, "max_cycles": 90}
    env = gt_race_env.sb3_env(1, **options)
    env.seed(5), env.reset()
    steps = [env.step(veering(3)) for _ in range(90)]
    for slot, expected in enumerate(parallel_transitions(5, 1, options)):
        assert [number for number, step in enumerate(steps, 1) if step[2][slot]] == [len(expected)]
        info = steps[len(expected) - 1][3][slot]
        assert_equal(info["terminal_observation"], expected[-1][1])
        assert info["TimeLimit.truncated"] == (not expected[-1][3])
    assert [info["active"] for info in env.reset_infos] == [True] * 3


def test_a_car_that_the_caller_retires_ends_on_the_next_step():
    env = gt_race_env.vector_env(1, num_cars=2, track="club")
    env.reset(seed=0), env.retire("car_1")
    first, second = (env.step(np.zeros((2, 2))) for _ in range(2))
    assert (first[2].tolist(), first[4]["active"].tolist()) == ([False, True], [True, True])
    assert (second[2].tolist(), second[4]["active"].tolist()) == ([False, False], [True, False])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(("cars", "bots"), [(1, 0), (1, 2), (5, 0)])
def test_with_respawn_no_slot_idles_and_episode_statistics_are_each_cars_own(mode, cars, bots):
    races = gt_race_env.vector_env(
        6, num_cars=cars, bots=bots, respawn=True, max_cycles=40, autoreset_mode=mode, **CRASHING
    )
    env, random = gymnasium.wrappers.vector.RecordEpisodeStatistics(races), np.random.default_rng(0)
    env.reset(seed=0)
    returns, lengths, ended, episodes = np.zeros(env.num_envs), np.zeros(env.num_envs), False, 0
    for _ in range(200):
        _, rewards, terminations, truncations, infos = env.step(random.normal(0.4, 0.5, (env.num_envs, 2)))
        assert_equal(~infos["active"], ended & (mode == "NextStep"))
        returns, lengths, ended = returns + rewards, lengths + infos["active"], terminations | truncations
        if ended.any():
            assert infos["episode"]["r"][ended] == pytest.approx(returns[ended])
            assert_equal(infos["episode"]["l"][ended], lengths[ended])
        returns[ended], lengths[ended], episodes = 0, 0, episodes + terminations.sum()
    assert episodes > 5 * env.num_envs


@pytest.mark.parametrize("laps", [None, 3])
def test_a_car_comes_back_on_the_road_near_the_others_and_clear_of_them(laps):
    options = CRASHING | {"bots": 7, "respawn": True, "laps": laps, "max_cycles": 1000, "action_delay": 3}
    env, returns = gt_race_env.vector_env(8, autoreset_mode="SameStep", **options), 0
    env.reset(seed=0)
    for step in range(1, 151):
        *_, infos = env.step(np.tile([1.0, 0.5], (8, 1)))
        cars = {name: values.reshape(8, 8, -1) for name, values in env.telemetry().items()}
        assert cars["time"] == pytest.approx(step / 10)
        for race in np.flatnonzero(infos["final_info"]["respawn"]) if "final_info" in infos else ():
            gaps, returns = (cars["progress"][race, 1:] - cars["progress"][race, 0]).ravel(), returns + 1
            assert 10 <= np.abs(gaps).min() < 250 and (laps is None or gaps.min() > 0)
            assert cars["running"][race, 0] and not cars["tyres_out"][race, 0] and infos["speed"][race] > 5
            assert infos["final_info"]["off_course"][race] and not infos["off_course"][race]
    assert returns > 40


def test_respawns_are_the_same_alone_in_a_batch_and_on_threads():
    def observed(races, seed, threads):
        env = gt_race_env.vector_env(races, num_cars=3, respawn=True, max_cycles=50, num_threads=threads, **CRASHING)
        env.reset(seed=seed)
        return np.array([env.step(np.tile(veering(3), (races, 1)))[0] for _ in range(120)])

    assert_equal(observed(4, 0, 2)[:, 6:9], observed(1, 2, 1))


def test_a_pettingzoo_agent_that_respawns_stays_and_is_told(tmp_path):
    env = gt_race_env.parallel_env(num_cars=3, respawn=True, max_cycles=60, record=tmp_path / "a.gtr", **CRASHING)
    env.reset(seed=0)
    steps = [env.step(dict(zip(env.agents, veering(3), strict=True))) for _ in range(60)]
    assert not any(itertools.chain.from_iterable(step[2].values() for step in steps[:-1]))
    crashes = [step[4]["car_0"] for step in steps if step[4]["car_0"]["respawn"]]
    assert len(crashes) > 1 and all(info["off_course"] or info["wall_contact"] for info in crashes)
    assert not env.agents and len(env.recordings()) == 1


def test_a_plain_reset_brings_a_gymnasium_car_back_into_its_race():
    env = gymnasium.make("gt_race_env:GTRace-v0", bots=2, respawn=True, **CRASHING).unwrapped
    env.reset(seed=0)
    steps = next(number for number in itertools.count(1) if env.step([1.0, 0.5])[2])
    _, info = env.reset()
    assert info["active"] and not info["off_course"] and env.telemetry()["time"][0] == pytest.approx(steps / 10)
    env.reset(seed=0)
    assert env.telemetry()["time"][0] == 0


def test_a_mask_over_a_car_that_still_races_starts_its_race_though_another_is_due_to_respawn():
    env = gt_race_env.vector_env(1, num_cars=2, respawn=True, autoreset_mode="Disabled", **CRASHING)
    env.reset(seed=0)
    while not env.step(veering(2))[4]["respawn"].any():
        pass
    assert env.telemetry()["running"].tolist() == [False, True]
    env.reset(options={"reset_mask": [True, True]})
    assert env.telemetry()["time"].tolist() == [0, 0]


def test_the_runner_brings_cars_back():
    (race,) = run_races("random", num_cars=2, bots=1, respawn=True, laps=None, max_cycles=100, **CRASHING)
    assert race.result("bot_0")["race_time"] == pytest.approx(10)
    assert race.result("bot_0")["progress"] - race.result("car_0")["progress"] < 150
