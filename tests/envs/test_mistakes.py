"""Each error names its cause and what would be valid, and changes nothing."""

import copy

import gymnasium
import numpy as np
import pytest
from envs.support import COAST, play, reckless, warnings_are_errors
from numpy.testing import assert_equal

import gt_race_env

BAD_OPTIONS = [
    ({"num_car": 2}, "Did you mean 'num_cars'.*bots, track"),
    ({"num_cars": 0}, "num_cars.*1 to 20"),
    ({"num_cars": 2.0}, "num_cars.*whole number"),
    ({"num_cars": True}, "num_cars.*whole number"),
    ({"bots": -1}, "bots.*0 to 19"),
    ({"num_cars": 15, "bots": 6}, "21.*at most 20"),
    ({"track": "monza"}, "monza.*club, coast"),
    ({"track": None}, "A track is a name"),
    ({"track": ["club", "oval"]}, "2 circuits for 1 race"),
    ({"track": []}, "0 circuits"),
    ({"car": "f1"}, "f1.*gt3, prototype, road"),
    ({"car": ["gt3"]}, "car has 1 entries.*2 cars"),
    ({"start": "flying"}, "flying.*'grid', 'rolling', 'spread'"),
    ({"start": ["grid"]}, "start.*'grid', 'rolling', 'spread'"),
    ({"laps": 0}, "laps.*1 to"),
    ({"laps": "3"}, "laps.*whole number"),
    ({"max_cycles": 0}, "max_cycles.*1 to"),
    ({"observation": ("car", "radar")}, "radar.*'car', 'course'"),
    ({"observation": ()}, "no group.*'car'"),
    ({"observation": None}, "observation group None.*'car'"),
    ({"observation": ("car", "car")}, "'car' twice"),
    ({"observation_options": {"points": 3}}, "points.*'course_points'"),
    ({"observation_options": {"course_points": 1}}, ">= 2.*course_points"),
    ({"observation_options": 5}, "observation_options must be a dict"),
    ({"observation": "car", "observation_options": {"course_points": 9}}, "no 'course' group"),
    ({"reward": "fast"}, "fast.*'seaside'"),
    ({"reward": {"speed": 1}}, "speed.*'progress'"),
    ({"reward": {"progress": np.nan}}, "weight of progress.*finite"),
    ({"reward": {"progress": 10**400}}, "weight of progress.*finite"),
    ({"reward": {(lambda cars: 0): 1, (lambda cars: 1): 1}}, "share a name"),
    ({"reward": lambda cars: 0}, "reward.*{function: weight}"),
    ({"reward_options": {"exponent": 1}}, "exponent.*'wall_exponent'"),
    ({"reward_options": {"wall_exponent": -1}}, "wall_exponent.*0 to 8"),
    ({"decision_hz": 7}, "decision_hz 7.*6, 10, 12"),
    ({"render_mode": "ansi"}, "ansi.*'rgb_array', 'human'"),
    ({"shortcut": "no"}, "shortcut.*True or False"),
    ({"recovery": 0}, "recovery.*True or False"),
    ({"terminate_on": "crash"}, "crash.*'wall', 'car', 'off_course'"),
    ({"bot_drivers": 0.9}, "no bots"),
    ({"bot_population": [0.9]}, "no bots"),
    ({"bots": 2, "bot_drivers": [0.9]}, "1 entries.*2 bots"),
    ({"bots": 1, "bot_drivers": 90}, "pace.*0.1 to 1"),
    ({"bots": 1, "bot_drivers": "timid"}, "timid.*'cautious'"),
    ({"bots": 1, "bot_drivers": {"style": "timid"}}, "timid.*'cautious'"),
    ({"bots": 1, "bot_drivers": {"speed": 1}}, "speed.*'style', 'pace'"),
    ({"bots": 1, "bot_population": []}, "at least one driver"),
    ({"bots": 1, "bot_drivers": 1, "bot_population": [1]}, "not both"),
    ({"scenario": "duel"}, "duel.*'traffic_1'"),
    ({"scenario": {"alone": -1}}, "weight of scenario 'alone'"),
    ({"scenario": {"alone": 0}}, "positive weight"),
    ({"scenario": []}, "positive weight"),
    ({"scenario": "traffic_7", "num_cars": 14}, "7 bots.*at most 20"),
    ({"scenario": "restart"}, "needs restarts"),
    ({"restarts": [[{"s": 0}, {"s": 9}]]}, '"restart" scenario'),
    ({"scenario": "restart", "restarts": [{"s": 0}, {"s": 9}]}, "must be a list like"),
    ({"scenario": "restart", "restarts": [[{"s": 0}, {"s": 9}, {"s": 18}]]}, "set bots"),
    ({"scenario": "restart", "restarts": [[{"s": 0}, {"s": 1}]]}, r"restarts\[0\].*car_1 overlaps car_0"),
    ({"teams": ["red"]}, "teams.*each of the 2"),
    ({"teams": [["car_0"], ["car_1"]]}, "team's name or number"),
    ({"team_reward": 0.5}, "needs teams"),
    ({"teams": [0, 1], "team_reward": 2}, "team_reward.*0 to 1"),
    ({"observation_noise": -0.1}, "observation_noise.*0 to 10"),
    ({"action_delay": 0.1}, "action_delay.*whole number from 0 to 60"),
    ({"grip_scale": np.nan}, "grip_scale.*0.2 to 2"),
]


@pytest.mark.parametrize(("options", "message"), BAD_OPTIONS)
def test_a_bad_option(options, message):
    with pytest.raises(ValueError, match=message):
        gt_race_env.parallel_env(**{"num_cars": 2, "track": "club"} | options)


@warnings_are_errors
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_races": 0}, "num_races.*1 to"),
        ({"num_races": 10**9}, "num_races.*200,000"),
        ({"num_threads": 0}, "num_threads.*1 to"),
        ({"num_envs": 4}, "num_envs.*options are: num_races, .*num_threads"),
        ({"autoreset_mode": "Never"}, "Never.*'NextStep', 'SameStep', 'Disabled'"),
    ],
)
def test_a_bad_option_of_a_batch(options, message):
    with pytest.raises(ValueError, match=message):
        gt_race_env.vector_env(track="club", **options)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_gymnasium_drives_one_car(make):
    with pytest.raises(ValueError, match=r"one car\. Add others with bots"):
        make("gt_race_env:GTRace-v0", num_cars=2)


def test_numpy_numbers_are_good_options():
    options = {"num_cars": np.int64(2), "bots": np.int32(1), "laps": np.uint8(200), "decision_hz": np.int64(20)}
    options |= {"grip_scale": np.float32(0.5), "start": np.str_("rolling"), "shortcut": np.True_, "terminate_on": None}
    env = gt_race_env.parallel_env(track="club", **options)
    env.reset(seed=np.int64(1))
    assert len(play(env, reckless(1, 2))[0][0]) == 2
    assert gymnasium.make("gt_race_env:GTRace-v0", track="club").unwrapped.reset(seed=np.int64(1))[1]["active"]


def with_car_1(**placement):
    return {"options": {"cars": [{"s": 0}, placement]}}


def from_another_env(**options):
    other = gt_race_env.parallel_env(**{"num_cars": 2, "track": "club", "start": "spread"} | options)
    other.reset()
    return other.snapshot()


BAD_CALLS = [
    ("step", {"actions": {"car_0": COAST}}, "no action for car_1"),
    ("step", {"actions": [COAST, COAST]}, "dict with an action for each of .*car_0"),
    ("step", {"actions": np.zeros((2, 2))}, "dict with an action"),
    ("step", {"actions": None}, "dict with an action"),
    *[
        ("step", {"actions": {"car_0": COAST, "car_1": action}}, "car_1 must be two numbers")
        for action in (
            np.array([0, np.nan], "f4"),
            0.5,
            [0],
            [0, 0, 0],
            [[0, 0]],
            [[0], [0]],
            None,
            "up",
            [None, 0],
            {},
        )
    ],
    ("reset", {"seed": -1}, "seed.*whole number from 0"),
    ("reset", {"seed": 1.5}, "seed.*whole number"),
    ("reset", {"seed": [1, 2]}, "seed has 2 entries"),
    ("reset", {"options": "oval"}, "options must be a dict"),
    ("reset", {"options": {"tracks": "oval"}}, "no option 'tracks'.*'cars', 'grid', 'track'"),
    ("reset", {"options": {"laps": 1}}, "no option 'laps'.*when the env is made"),
    ("reset", {"options": {"track": "monza"}}, "monza.*club"),
    ("reset", {"options": {"grid": ["car_0", "car_0"]}}, "each car once.*car_0, car_1"),
    ("reset", {"options": {"grid": ["car_0", "car_1"], "cars": [{"s": 0}, {"s": 9}]}}, "either"),
    ("reset", {"options": {"cars": {"s": 0}}}, "list with a dict for each car"),
    ("reset", {"options": {"cars": [{"s": 0}]}}, "1 entries.*2 cars"),
    ("reset", {"options": {"track": "oval", "cars": [{"s": 0}, {"s": 1}]}}, "car_1 overlaps car_0"),
    ("reset", with_car_1(s=2) | {"seed": 9}, "car_1 overlaps car_0"),
    ("reset", with_car_1(s=50, offset=90), "car_1 overlaps the wall"),
    ("reset", with_car_1(s=1e300, offset=-1e300), "car_1 overlaps the wall"),
    ("reset", with_car_1(s=50, heading=90), "heading of car_1, in radians"),
    ("reset", with_car_1(offset=2), 'car_1 needs "s"'),
    ("reset", with_car_1(s=50, x=1), "car_1: 'x'.*'s', 'offset', 'speed', 'heading'"),
    ("reset", with_car_1(s=np.nan), "s of car_1.*finite"),
    ("reset", with_car_1(s=50, speed=300), "speed of car_1.*120"),
    ("restore", {"snapshot": {}}, r"snapshot\(\) returns, not a dict"),
    ("builtin_actions", {"pace": 2}, "pace.*0.1 to 1"),
    ("results", {"race": 1}, "race.*0 to 0"),
    ("events", {"race": -1}, "race.*0 to 0"),
    ("placements", {"race": "0"}, "race.*0 to 0"),
    ("set_restarts", {"restarts": [[{"s": 0}, {"s": 9}]]}, '"restart" scenario'),
    ("render", {}, 'render_mode="rgb_array"'),
]


@pytest.fixture
def race():
    """An env in mid-race, which must end the test as its untouched twin does."""
    env = gt_race_env.parallel_env(num_cars=2, track="club", start="spread")
    env.reset(seed=0), play(env, reckless(2, 2))
    twin = copy.deepcopy(env)
    yield env
    assert_equal((play(env, reckless(2, 2)), env.reset()), (play(twin, reckless(2, 2)), twin.reset()))


@pytest.mark.parametrize(("method", "arguments", "message"), BAD_CALLS)
def test_a_bad_call(race, method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(race, method)(**arguments)


@pytest.mark.parametrize("difference", [{"bots": 1}, {"car": "road"}, {"laps": 1}, {"teams": [0, 1]}])
def test_a_snapshot_of_another_kind_of_race(race, difference):
    with pytest.raises(ValueError, match="env with other cars, rules"):
        race.restore(from_another_env(**difference))


def test_a_bad_time_limit(race):
    with pytest.raises(ValueError, match="max_cycles"):
        race.max_cycles = -1


def test_a_circuit_too_short_for_the_field():
    env = gt_race_env.parallel_env(num_cars=20, track="club")
    with pytest.raises(ValueError, match="too short for 20 cars"):
        env.reset(options={"track": gt_race_env.load_track("oval", scale=0.12, width=8)})
    env.reset()
    assert env.track is gt_race_env.load_track("club")


def test_bad_restarts_leave_the_old_ones():
    env = gt_race_env.parallel_env(num_cars=1, track="club", scenario="restart", restarts=[[{"s": 9.0}]])
    with pytest.raises(ValueError, match=r"restarts\[1\].*wall"):
        env.set_restarts([[{"s": 50.0}], [{"s": 50.0, "offset": 90.0}]])
    assert env.reset()[1]["car_0"]["progress"] == pytest.approx(9, abs=0.01)


@pytest.mark.parametrize("make", [gt_race_env.vector_env, gt_race_env.sb3_env])
@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((4, 1, 2)), r"shape \(4, 2\).*not \(4, 1, 2\)"),
        ([[0, 0]] * 3 + [[0]], r"shape \(4, 2\)"),
        ({"car_0": COAST}, r"array of numbers with shape \(4, 2\)"),
        (None, r"shape \(4, 2\)"),
        ([[-1, 0], [0, 0], [0, np.nan], [0, 0]], r"slot 2 \(car_0 of race 1\) is NaN"),
        (np.array([[-np.inf, 0]] * 3 + [[np.nan, 0]], "f4"), r"slot 3 \(car_1 of race 1\) is NaN"),
    ],
)
def test_bad_actions_for_a_batch(make, actions, message):
    env = make(2, num_cars=2, track="club")
    env.reset()
    before = env.telemetry()
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert_equal(env.telemetry(), before)


def test_a_bad_action_in_turn_can_be_put_right():
    env = gt_race_env.env(num_cars=2, track="club")
    env.reset()
    with pytest.raises(ValueError, match="car_0 must be two numbers"):
        env.step(None)
    assert env.agent_selection == "car_0"
    env.step(COAST), env.step(COAST)
    assert env.telemetry()["time"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    "make", [gt_race_env.parallel_env, gt_race_env.env, gt_race_env.vector_env, gt_race_env.sb3_env]
)
def test_nothing_happens_before_reset(make):
    env = make(track="club")
    for call in (lambda: env.step({}), env.telemetry, env.results, env.snapshot, env.builtin_actions, env.placements):
        with pytest.raises(RuntimeError, match=r"Call reset\(\) first"):
            call()
