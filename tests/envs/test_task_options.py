import functools

import numpy as np
import pytest
from envs.support import COAST, FLAT_OUT, play, reckless, step_all, tanh_policy, warnings_are_errors
from numpy.testing import assert_equal

import gt_race_env


def club(**options):
    return gt_race_env.parallel_env(**{"num_cars": 1, "track": "club"} | options)


@pytest.mark.parametrize("ticks", [1, 7, 60])
def test_a_delayed_action_arrives_that_many_ticks_late(ticks):
    delayed, prompt = club(action_delay=ticks, decision_hz=60), club(decision_hz=60)
    delayed.reset(seed=0), prompt.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-0.3, 1, (150, 1, 2)).astype(np.float32)
    late = np.concatenate([np.zeros((ticks, 1, 2)), actions[:-ticks]])
    assert_equal(play(delayed, actions), play(prompt, late))


def test_a_reset_drops_the_actions_that_are_on_their_way():
    env = club(action_delay=12)
    env.reset(), step_all(env, FLAT_OUT), env.reset()
    for _ in range(12):
        step_all(env, COAST)
        assert env.telemetry()["throttle"] == 0


def test_the_decision_rate_does_not_change_the_physics():
    slow, quick = club(decision_hz=5, bots=1, reward="progress"), club(decision_hz=30, bots=1, reward="progress")
    slow.reset(seed=0), quick.reset(seed=0)
    actions = reckless(15, 1) * 0.5
    returns = [sum(step[1]["car_0"] for step in play(*run)) for run in [(slow, actions), (quick, actions.repeat(6, 0))]]
    assert_equal(slow.telemetry()["position"], quick.telemetry()["position"])
    assert returns[0] == pytest.approx(returns[1])


def test_halving_the_grip_halves_the_braking():
    def deceleration(grip_scale):
        env = club(grip_scale=grip_scale)
        env.reset(options={"cars": [{"s": 0.0, "speed": 20.0}]})
        speeds = [step_all(env, [0, -1])[4]["car_0"]["speed"] for _ in range(8)]
        return (speeds[2] - speeds[7]) / 0.5

    assert deceleration(0.4) / deceleration(0.8) == pytest.approx(0.5, abs=0.06)
    assert club(grip_scale=0.8).par_time > club().par_time


def test_noise_changes_only_the_observations():
    noisy, clean = club(num_cars=4, observation_noise=0.05), club(num_cars=4)
    noisy.reset(seed=0), clean.reset(seed=0)
    errors = []
    for got, expected in zip(play(noisy, reckless(10, 4)), play(clean, reckless(10, 4)), strict=True):
        assert got[1:] == expected[1:]
        errors += [got[0][agent] - expected[0][agent] for agent in got[0]]
    assert (np.mean(errors), np.std(errors)) == pytest.approx((0, 0.05), abs=0.002)


def test_actions_of_any_type_are_clipped_alike():
    def after(action):
        race, batch = club(start="spread"), gt_race_env.vector_env(track="club", laps=3)
        race.reset(seed=0), batch.reset(seed=0)
        return race.step({"car_0": action})[0]["car_0"], batch.step([action])[0][0]

    expected, _ = after(np.array([-1, 1], np.float32))
    for action in [(-1, 1), [-3.5, 2], np.array([-1e300, np.inf]), np.array([-np.inf, 9], np.float32)]:
        assert_equal(after(action), (expected, expected))


def off_centre(telemetry):
    return -np.abs(telemetry["offset"])


def gearbox(telemetry):
    return np.column_stack([telemetry["gear"], telemetry["rpm"] / 100])


def test_a_custom_reward_term_is_weighted_logged_and_added():
    env = club(num_cars=2, bots=1, reward={"progress": 1.0, off_centre: 0.5})
    _, infos = env.reset(options={"cars": [{"s": 0.0, "offset": 2.0}, {"s": 20.0, "offset": -3.0}, {"s": 40.0}]})
    assert infos["car_0"]["reward_off_centre"] == 0.0
    _, rewards, _, _, infos = step_all(env, FLAT_OUT)
    for agent, expected in {"car_0": -1.0, "car_1": -1.5}.items():
        assert infos[agent]["reward_off_centre"] == pytest.approx(expected, abs=0.01)
        assert rewards[agent] == pytest.approx(infos[agent]["reward_off_centre"] + infos[agent]["reward_progress"])


@warnings_are_errors
def test_a_custom_term_is_not_asked_about_a_start():
    env = club(reward={(lambda cars: cars["progress"] / cars["time"]): 1})
    env.reset(options={"cars": [{"s": 0.0, "speed": 20.0}]})
    assert step_all(env)[4]["car_0"]["reward_lambda"] == pytest.approx(20, abs=0.5)


def test_a_custom_observation_joins_the_layout_and_stays_in_the_space():
    env = club(num_cars=2, observation=(gearbox, "car", functools.partial(off_centre)))
    observations, _ = env.reset(options={"cars": [{"s": 0.0, "offset": 2.0}, {"s": 20.0, "speed": 50.0}]})
    layout = env.observation_layout
    assert (layout["gearbox"], layout["velocity"], layout["off_centre"]) == (slice(0, 2), slice(2, 5), slice(30, 31))
    assert observations["car_0"][[0, 30]] == pytest.approx([1, -2], abs=0.02)
    assert observations["car_1"][:2].tolist() == [env.telemetry()["gear"][1], 10]
    assert env.observation_space("car_1").contains(observations["car_1"])


def curvature(cars):
    return cars["offset"] / 10


def test_the_observation_spec_keeps_a_function_apart_from_the_group_of_its_name():
    env = club(observation=("car", curvature))
    assert_equal(club(**env.observation_spec).reset(seed=0), env.reset(seed=0))
    policy = tanh_policy(env)
    policy.check_env(env)
    with pytest.raises(gt_race_env.RaceError, match=r"needs observation=.*custom:curvature"):
        policy.check_env(club(observation=("car", "curvature")))
    with pytest.raises(gt_race_env.RaceError, match="Put that function in observation"):
        club(**policy.observation_spec)


def test_custom_functions_see_each_race_of_a_threaded_batch():
    options = {"observation": off_centre, "reward": {off_centre: 2}, "scenario": ["alone", "traffic_2"]}
    env = gt_race_env.vector_env(6, num_threads=2, track="club", terminate_on="off_course", **options)
    env.reset(seed=0)
    starting, restarts = np.zeros(6, bool), 0
    for actions in reckless(40, 6):
        observations, rewards, terminations, _, _ = env.step(actions)
        expected = off_centre(env.telemetry())[::3]
        assert observations[:, 0] == pytest.approx(expected.clip(-10, 10))
        assert rewards == pytest.approx(np.where(starting, 0, 2 * expected))
        starting, restarts = terminations, restarts + terminations.sum()
    assert restarts


@pytest.mark.parametrize(
    ("option", "function", "message"),
    [
        ("reward", lambda cars: 1.0, r"shape \(\).* each of the 2 cars"),
        ("reward", lambda cars: cars["position"], "one reward for each car"),
        ("reward", lambda cars: cars["s"] * np.nan, "NaN"),
        ("observation", lambda cars: ["fast", "slow"], "array of numbers"),
        ("observation", lambda cars: cars["s"][:1], "each of the 2 cars"),
        ("observation", lambda cars: cars["position"][:, : 1 if cars["time"][0] else 3], "3 values, then 1"),
    ],
)
def test_a_faulty_function_is_named(option, function, message):
    with pytest.raises(ValueError, match=f"lambda.*{message}"):
        env = club(num_cars=2, **{option: {function: 1.0} if option == "reward" else function})
        env.reset(), step_all(env)


def test_an_error_in_another_thread_reaches_the_caller():
    def picky(cars):
        return cars["s"] if len(cars["s"]) != 2 else cars["sped"]

    env = gt_race_env.vector_env(3, num_threads=2, track="club", reward={picky: 1})
    env.reset()
    with pytest.raises(KeyError, match=r"sped.*Choose from.*speed"):
        env.step(np.zeros((3, 2)))


def test_a_set_of_groups_has_the_same_order_in_every_process():
    assert club(observation={"opponents", "car", "lidar"}).observation_spec["observation"] == [
        "car",
        "lidar",
        "opponents",
    ]
