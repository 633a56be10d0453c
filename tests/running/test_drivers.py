"""Any driver works in any seat."""

import copy
import pickle

import numpy as np
import pytest
from benchmark.submissions import model, node
from envs.support import COAST, tanh_policy
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env import Policy, RaceError
from gt_race_env.benchmark import Driver
from gt_race_env.running import drive, run_races

APART = {"cars": [{"s": 1400.0}, {"s": 0.0}]}


def follower():
    return Policy(model().SerializeToString(), "follower")


def recurrent():
    """It presses the pedal harder with each step, so its path depends on its memory."""
    count = node("Add", "memory step", "next_memory"), node("Min", "next_memory one", "ready")
    made = model(
        *count, node("Mul", "plain ready", "actions"), recurrent=True, one=np.float32(1), step=np.float32(0.01)
    )
    return Policy(made.SerializeToString(), "recurrent")


def function():
    policy = follower()

    def slower(observations):
        return policy(observations) - [0, 0.5]

    slower.observation_spec = policy.observation_spec
    return slower


class Counting:
    def reset(self):
        self.steps = 0

    def __call__(self, observations):
        self.steps += 1
        return np.tile([0, self.steps / 100], (len(observations), 1))


class Limiter(Driver):
    def start(self, env, cars):
        def control(_):
            speeds = env.telemetry()["speed"].reshape(env.num_races, -1)[:, cars].ravel()
            return np.column_stack([0 * speeds, 5 - speeds])

        return control


def club(races=1, **options):
    return gt_race_env.vector_env(races, **{"track": "club", "autoreset_mode": "Disabled", "max_cycles": 40} | options)


def positions_after(env, steps):
    for _ in range(steps):
        env.step(np.zeros((env.num_envs, 2)))
    return env.telemetry()["position"]


@pytest.mark.parametrize(
    "make", ["cautious:0.8".lower, "random".lower, follower, recurrent, function, Counting, Limiter]
)
def test_a_driver_takes_the_same_path_in_a_bot_as_in_a_driven_car(make):
    bots, cars = club(bots=1, bot_drivers=make()), club(num_cars=2)
    cars.reset(options=APART)
    list(drive(cars, [lambda _: [COAST], make()]))
    assert cars.telemetry()["progress"][1] > 0.5
    for _ in range(2):  # a new start clears what it remembers
        bots.reset(options=APART)
        assert_equal(positions_after(bots, 40), cars.telemetry()["position"])


def test_a_callable_is_called_once_a_step_with_the_envs_observations_for_all_its_bots():
    shapes = []

    def coast(observations):
        shapes.append(observations.shape)
        return np.zeros((len(observations), 2))

    env = club(6, num_threads=2, bots=3, bot_drivers=[coast, 0.9, coast], observation="car")
    observations, _ = env.reset(seed=0)
    positions_after(env, 3)
    assert shapes == [(12, observations.shape[1])] * 3


def test_a_policy_that_names_a_function_is_given_the_envs_own():
    def gear(cars):
        return cars["gear"]

    env = club(observation=("car", gear))
    policy = tanh_policy(env, observation=["car", "custom:gear"])
    observations, _ = env.reset(seed=0)
    assert_equal(next(drive(env, policy)).actions, policy(observations))


def test_a_recurrent_bot_forgets_when_its_own_race_starts_again():
    env = club(2, bots=1, bot_drivers=recurrent(), start="grid")
    env.reset(seed=0)
    early = positions_after(env, 10)
    env.np_random = np.random.default_rng(0)  # the first race draws the same grid again
    env.reset(options={"reset_mask": np.array([True, False])})
    restarted = positions_after(env, 10)
    env.reset(seed=0)
    assert_equal(restarted[:2], early[:2])
    assert_equal(restarted[2:], positions_after(env, 20)[2:])


def test_snapshots_and_copies_hold_a_bots_memory():
    env = club(2, bots=2, bot_population=[recurrent(), Limiter()])
    env.reset(seed=0)
    positions_after(env, 10)
    snapshot, copies = env.snapshot(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = positions_after(env, 10)
    env.restore(snapshot)
    for each in (env, *copies):
        assert_equal(positions_after(each, 10), expected)


@pytest.mark.parametrize("make", [recurrent, Limiter])
def test_a_bot_races_on_to_the_flag_as_a_driven_car_would(make):
    length = gt_race_env.load_track("club").length
    starts = [{"cars": [{"s": length - 5, "speed": 20.0}, {"s": length - gap}]} for gap in (25, 40)]
    options = {"track": "club", "laps": 1, "reset_options": starts}
    as_bot, as_car = run_races(1.0, 2, bots=1, bot_drivers=make(), **options), run_races([1.0, make()], 2, **options)
    for bot, car in zip(as_bot, as_car, strict=True):
        assert bot.result("bot_0")["status"] == "finished"
        assert bot.result("bot_0")["race_time"] == pytest.approx(car.result("car_1")["race_time"], abs=1e-4)


@pytest.mark.parametrize("actions", [None, [0, 0], [[np.nan, 0]], "left"])
def test_a_drivers_bad_actions_are_refused_by_its_name(actions):
    def clumsy(_):
        return actions

    with pytest.raises(RaceError, match=r"clumsy must return an array of shape \(1, 2\)"):
        run_races(clumsy, track="club")


def test_a_callable_that_resets_as_a_whole_cannot_drive_bots_in_races_that_start_apart():
    with pytest.raises(RaceError, match="Counting has a reset method"):
        club(2, bots=1, bot_drivers=Counting())
