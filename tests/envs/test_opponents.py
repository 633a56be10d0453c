import functools

import gymnasium
import numpy as np
import pytest
from envs.support import COAST, FLAT_OUT, INTO_THE_WALL, before_the_flag, count, play, reckless, step_all, tanh_policy
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env.race.styles import STYLES

PARKED = {"s": 1400.0, "offset": 4.0}


def club(**options):
    return gt_race_env.parallel_env(**{"num_cars": 1, "track": "club"} | options)


def ground_covered(env, cars, steps):
    env.reset(seed=0, options={"cars": cars})
    start = env.telemetry()["progress"]
    for _ in range(steps):
        step_all(env)
    return (env.telemetry()["progress"] - start)[1:]


def test_each_bot_drives_at_its_own_pace():
    def alone(driver):
        return ground_covered(club(bots=1, bot_drivers=driver), [PARKED, {"s": 0.0}], 200)[0]

    assert alone(0.5) < alone({"style": "racer", "pace": 0.8}) == alone(0.8) < alone(None) == alone("racer")
    assert alone(0.8) == alone("0.8") == alone(" Builtin:0.8")
    both = ground_covered(club(bots=2, bot_drivers=np.array([0.5, 0.8])), [PARKED, {"s": 0.0}, {"s": 700.0}], 200)
    assert both[0] == alone(0.5)


def test_a_bot_drives_as_a_car_fed_the_builtin_actions_at_its_pace():
    bots, cars = club(bots=1, bot_drivers=0.7), club(num_cars=2)
    ground_covered(bots, [PARKED, {"s": 0.0}], 100)
    cars.reset(options={"cars": [PARKED, {"s": 0.0}]})
    for _ in range(100):
        cars.step(cars.builtin_actions(pace=[1, 0.7]) | {"car_0": COAST})
    assert_equal(bots.telemetry()["position"], cars.telemetry()["position"])


@pytest.mark.parametrize("style", STYLES)
def test_only_a_follower_ignores_a_car_in_its_way(style):
    def run(bot_s, driven, steps):
        env = club(bots=1, bot_drivers=style, recovery=False)
        env.reset(options={"cars": [driven, {"s": bot_s}]})
        return env, play(env, np.zeros((steps, 1, 2)))

    in_its_path = run(0.0, PARKED, 45)[0].placements()[1] | {"speed": 0.0}
    assert bool(count("car_contact", run(0.0, in_its_path, 70)[1])) == (style == "follower")


def test_a_population_is_drawn_from_for_each_bot():
    env = gt_race_env.vector_env(80, track="club", bots=1, bot_population=[0.2, 1.0, 1.0, 1.0])
    env.reset(seed=0, options={"cars": [PARKED, {"s": 0.0}]})
    for _ in range(60):
        env.step(np.zeros((80, 2)))
    _, (slow, fast) = np.unique(env.telemetry()["progress"][1::2], return_counts=True)
    assert slow / (slow + fast) == pytest.approx(0.25, abs=0.12)


def test_scenarios_bring_bots_of_several_paces_unless_told_otherwise():
    def kinds(**options):
        env = gt_race_env.vector_env(30, track="club", scenario="traffic_1", **options)
        env.reset(seed=0, options={"cars": [PARKED, {"s": 120.0, "speed": 25.0}]})
        for _ in range(40):
            env.step(np.zeros((30, 2)))
        return len(set(env.telemetry()["progress"][1::2]))

    assert kinds() >= 4
    assert kinds(bot_drivers=0.9) == 1


def test_policies_drive_bots_as_they_would_drive_cars_with_their_own_observations(tmp_path):
    lidar, plain = club(num_cars=4, observation=("car", "lidar")), club(num_cars=4)
    policies = [tanh_policy(lidar, 0), tanh_policy(plain, 1), tanh_policy(plain, 2)]
    (tmp_path / "policy.onnx").write_bytes(policies[2].model)
    bots = club(bots=3, observation="car", bot_drivers=[*policies[:2], str(tmp_path / "policy.onnx")])
    bots.reset(seed=0)
    with_lidar, seen = lidar.reset(seed=0)[0], plain.reset(seed=0)[0]
    for _ in range(40):
        views = [with_lidar["car_1"], seen["car_2"], seen["car_3"]]
        actions = [COAST] + [policy(view) for policy, view in zip(policies, views, strict=True)]
        with_lidar, seen = play(lidar, [actions])[0][0], play(plain, [actions])[0][0]
        step_all(bots)
    assert_equal(bots.telemetry()["position"], plain.telemetry()["position"])
    assert bots.telemetry()["progress"][1:].min() > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision_hz": 5}, "decision_hz=5"),
        ({"observation": ["car", "my_feature"]}, "observations that it names.*my_feature"),
        ({"observation": ["car", "top_down"]}, "observations that it names.*got a dict"),
        ({"observation": ["opponents"]}, "observations that it names.*28 numbers"),
    ],
)
def test_a_policy_that_cannot_drive_a_bot_is_refused_at_once(change, message):
    with pytest.raises(ValueError, match=message):
        club(bots=1, bot_drivers=tanh_policy(club(observation="car"), **change))


def test_a_policy_refuses_an_env_whose_observations_have_its_size_but_another_meaning():
    own = {"observation": ("car", "lidar")}
    policy = tanh_policy(club(**own))
    for make in (gt_race_env.env, gt_race_env.vector_env, functools.partial(gymnasium.make, "GTRace-v0")):
        policy.check_env(make(track="club", **own))
    for change, message in (
        ({"observation": ("lidar", "car")}, r"\['car', 'lidar'\], not \['lidar', 'car'\]"),
        ({"observation_options": {"lidar_range": 50}}, "'lidar_range': 100.*not.*'lidar_range': 50"),
        ({"decision_hz": 5}, "decision_hz=10, not 5"),
    ):
        with pytest.raises(ValueError, match=message):
            policy.check_env(club(**own | change))


def test_results_let_the_bots_take_the_flag_without_moving_the_race():
    env = club(bots=1, laps=1)
    env.reset(options=before_the_flag(env, 1, 60))
    step_all(env)
    before = env.telemetry()
    assert [(car["name"], car["status"]) for car in env.results()] == [("car_0", "finished"), ("bot_0", "finished")]
    assert_equal(env.telemetry(), before)


@pytest.mark.parametrize("share", [0.25, 1.0])
def test_team_reward_blends_in_the_teams_mean(share):
    shared, selfish = club(num_cars=4, teams=["red", "blue", "red", "red"], team_reward=share), club(num_cars=4)
    shared.reset(seed=0), selfish.reset(seed=0)
    actions = reckless(50, 4)
    for (_, got, *_, infos), (_, own, *_) in zip(play(shared, actions), play(selfish, actions), strict=True):
        own = np.array(list(own.values()))
        red = own[[0, 2, 3]].mean()
        assert list(got.values()) == pytest.approx((1 - share) * own + share * np.array([red, own[1], red, red]))
        assert sum(paid for key, paid in infos["car_2"].items() if "reward_" in key) == pytest.approx(got["car_2"])


def test_a_team_counts_its_bots_but_not_cars_that_have_left():
    env = club(num_cars=2, bots=1, laps=1, teams=np.zeros(3, int), team_reward=1.0, reward="progress")
    env.reset(options=before_the_flag(env, 1, 50, 100))
    step_all(env)
    assert step_all(env, FLAT_OUT)[1] == {"car_1": pytest.approx(env.telemetry()["step_progress"][1:].mean())}


def test_teams_score_points_down_to_eighth():
    env = club(num_cars=10, laps=1, teams=["red"] * 2 + ["blue"] * 7 + ["red"], terminate_on="wall")
    cars = [{"s": env.track.length - 2 - 8 * place, "speed": 30.0} for place in range(9)]
    env.reset(options={"cars": [INTO_THE_WALL, *cars]})
    while env.agents:
        step_all(env)
    results = env.results()
    assert [car["name"] for car in results] == [f"car_{index}" for index in (*range(1, 10), 0)]
    assert [car["points"] for car in results] == [10, 8, 6, 5, 4, 3, 2, 1, 0, 0]
    assert {car["team"]: car["team_points"] for car in results} == {"red": 10, "blue": 29}
