"""What multi-agent training needs of a batch: starts, varied conditions, rewards by team, and opponents."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_equal

import gt_race_env
from gt_race_env import RaceError


def batch(races, **options):
    env = gt_race_env.vector_env(races, **{"track": "club", "observation": "car"} | options)
    env.reset(seed=0)
    return env


def coast(env):
    return env.step(np.zeros((env.num_envs, 2)))


def by_race(env, channel):
    return env.telemetry()[channel].reshape(env.num_races, -1)


@pytest.mark.parametrize(("start", "places"), [("pack", {1, 2, 3, 4, 5}), ("chase", {4, 5})])
def test_a_pack_holds_the_cars_and_bots_that_were_asked_for(start, places):
    env = batch(60, num_cars=2, bots=3, start=start)
    gaps = np.diff(np.sort(by_race(env, "progress")))
    assert gaps.shape == (60, 4) and gaps.min() > 11.9 and gaps.max() < 35.1 and by_race(env, "speed").min() > 5
    assert set(by_race(env, "place")[:, 0]) == places and np.ptp(by_race(env, "s")[:, 0]) > 0.8 * env.track.length


def test_the_seed_moves_cars_a_little_on_the_grid():
    env = batch(20, num_cars=4, start="grid")
    assert by_race(env, "progress") == pytest.approx(np.tile([-6, -14, -22, -30], (20, 1)), abs=0.1)
    assert (np.ptp(by_race(env, "offset"), axis=0) > 0.1).all() and np.ptp(by_race(env, "offset"), axis=0).max() < 0.5


def at_half_distance(track, count, random):
    return [{"s": track.length / 2 + 20 * car, "speed": random.uniform(10, 20), "lane": 0.5} for car in range(count)]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_start_function_places_every_start_on_the_circuit_that_was_drawn(mode):
    env = batch(8, bots=1, start=at_half_distance, vary={"track": ["club", "oval"]}, max_cycles=1, autoreset_mode=mode)
    first = by_race(env, "speed")
    coast(env), coast(env)
    assert by_race(env, "s")[:, 0] == pytest.approx([track.length / 2 for track in env.tracks], abs=0.01)
    assert (by_race(env, "speed") != first).all() and (by_race(env, "offset") > 1).all()
    assert env.scenario_names == ("at_half_distance",) and len(set(env.tracks)) == 2


def sometimes_overlapping(track, count, random):
    return [{"s": 100.0}, {"s": random.uniform(100.0, 115.0)}]  # a car is over 4 m long


def test_a_start_function_is_called_again_if_its_cars_overlap():
    env = batch(20, num_cars=2, start=sometimes_overlapping)
    places = by_race(env, "s")
    assert (np.diff(places) > 4).all()
    alone = gt_race_env.parallel_env(num_cars=2, start=sometimes_overlapping, track="club")
    for race in range(20):
        alone.reset(seed=race)
        assert_equal(alone.telemetry()["s"], places[race])


def test_an_error_in_a_start_function_uses_up_no_draws():
    places = [100.0]
    env = batch(1, start=lambda track, count, random: [{"s": random.random() + places.pop()}])
    before = env.np_random.bit_generator.state
    with pytest.raises(IndexError):
        env.reset()
    assert env.np_random.bit_generator.state == before


VARY = {
    "track": ["club", "oval", "oval"],
    "car": ["gt3", "road"],
    "grip_scale": {"low": 0.8, "high": 1.0},
    "mass_scale": [0.9, 1.2],
    "power_scale": {"low": 0.5, "high": 1.0},
    "action_delay": {"low": 0, "high": 2},
    "observation_noise": [0.0, 0.1],
    "reward": {"progress": {"low": 1.0, "high": 3.0}},
}


def test_each_start_draws_its_conditions_evenly_and_independently():
    env, drawn = batch(200, vary=VARY, max_cycles=1), []
    for _ in range(5):
        drawn += [env.conditions(race) for race in range(200)]
        coast(env), coast(env)
    assert np.mean([each["track"] == "oval" for each in drawn]) == pytest.approx(2 / 3, abs=0.05)
    assert np.bincount([each["action_delay"] for each in drawn]) / 1000 == pytest.approx([1 / 3] * 3, abs=0.05)
    grips = [each["grip_scale"] for each in drawn]
    assert np.quantile(grips, [0, 0.25, 0.75, 1]) == pytest.approx([0.8, 0.85, 0.95, 1], abs=0.01)
    others = [[each["power_scale"], each["reward"]["progress"], each["car"] == ["gt3"]] for each in drawn]
    assert np.abs(np.corrcoef([grips, *np.transpose(others)]) - np.eye(4)).max() < 0.1


def test_a_varied_race_is_the_race_with_those_options():
    vary = {name: value for name, value in VARY.items() if name != "grip_scale"}
    env, actions = batch(6, vary=vary, reward="progress"), np.tile([0.1, 1.0], (6, 1))
    steps = [env.step(actions) for _ in range(10)]
    for race in range(6):
        fixed = gt_race_env.vector_env(1, observation="car", **env.conditions(race))
        fixed.reset(seed=race)
        for observations, rewards, *_ in steps:
            assert_equal([each[0] for each in fixed.step(actions[:1])[:2]], [observations[race], rewards[race]])
        assert fixed.par_time == env.par_times[race]


def test_mass_power_and_grip_change_what_a_car_can_do():
    def change_of_speed(pedal, **options):
        env = batch(8, track="oval", **options)
        env.reset(seed=0, options={"cars": [{"s": 50.0, "speed": 25.0}]})
        return [env.step(np.tile([0, pedal], (8, 1)))[4]["speed"] for _ in range(5)][-1] - 25, env

    coasting, pulling = change_of_speed(1e-6)[0], change_of_speed(0.5)[0]
    assert change_of_speed(0.5, power_scale=0.5)[0] == pytest.approx(change_of_speed(0.25)[0], rel=0.2)
    assert change_of_speed(0.5, mass_scale=1.25)[0] == pytest.approx(pulling / 1.25, rel=0.06)
    braking, env = change_of_speed(-1.0, vary={"grip_scale": [0.4, 0.8]})
    grips = [env.conditions(race)["grip_scale"] for race in range(8)]
    assert set(grips) == {0.4, 0.8} and (coasting < 0).all()
    assert braking == pytest.approx([change_of_speed(-1.0, grip_scale=grip)[0][0] for grip in grips], rel=0.05)


def test_the_built_in_driver_allows_for_each_races_own_delay():
    env = batch(6, vary={"action_delay": [0, 12]})
    for race, action in enumerate(env.builtin_actions()):
        alone = batch(1, **env.conditions(race))
        alone.reset(seed=race)
        assert_equal(alone.builtin_actions()[0], action)


def test_copies_and_snapshots_go_on_with_the_same_draws():
    env = batch(4, bots=1, vary=VARY, max_cycles=3, bot_population=[0.8, 0.9])
    snapshot, clone = env.snapshot(), copy.deepcopy(env)
    expected = [coast(env)[:2] for _ in range(9)]
    env.restore(snapshot)
    for again in (env, clone):
        assert_equal([coast(again)[:2] for _ in range(9)], expected)


TEAMS = {"num_cars": 5, "teams": ["red", "red", "red", "blue", "blue"], "start": "pack", "reward": "progress"}


def test_rewards_differ_by_team_and_can_be_replaced():
    own = coast(batch(2, **TEAMS))[1].reshape(2, 5)
    env = batch(2, reward_by_team={"blue": {"progress": -2.0}}, **TEAMS)
    snapshot = env.snapshot()
    assert coast(env)[1].reshape(2, 5) == pytest.approx(own * [1, 1, 1, -2, -2])

    def one(cars):
        return np.ones(len(cars["s"]))

    env.restore(snapshot), env.set_reward({"progress": 3.0}, {"red": {one: 0.5}})
    _, rewards, *_, infos = coast(env)
    assert rewards.reshape(2, 5) == pytest.approx(own * [0, 0, 0, 3, 3] + [0.5, 0.5, 0.5, 0, 0])
    assert infos["reward_one"].tolist() == [0.5, 0.5, 0.5, 0, 0] * 2 and env.reward == {"progress": 3.0}


def test_in_a_zero_sum_race_the_other_cars_pay_for_each_reward():
    own = coast(batch(1, **TEAMS))[1]
    red, blue = own[:3].sum(), own[3:].sum()
    rewards = coast(batch(1, zero_sum=True, **TEAMS))[1]
    assert rewards == pytest.approx(own - [blue / 3, blue / 3, blue / 3, red / 2, red / 2])
    shared = coast(batch(1, zero_sum=True, team_reward=1.0, **TEAMS))[1]
    assert shared == pytest.approx([(red - blue) / 3] * 3 + [(blue - red) / 2] * 2)
    duel = batch(1, num_cars=2, zero_sum=True)
    duel.retire("car_1")
    assert not coast(duel)[1].any()


def test_the_state_has_a_row_for_each_race_and_can_show_teams():
    options = TEAMS | {"track": "club", "laps": None, "car_names": ["red_0", "red_1", "red_2", "blue_0", "blue_1"]}
    env, alone = batch(3, teams_in_state=True, **options), gt_race_env.parallel_env(**options)
    alone.reset(seed=1)
    assert alone.agents == options["car_names"] and all(row in env.state_space for row in env.state())
    state = env.state().reshape(3, 5, 34)
    assert_equal(state[1, :, :33].ravel(), alone.state())
    assert state[..., 33].tolist() == [[0, 0, 0, 1, 1]] * 3


class Counting:
    def __init__(self, name, pedal):
        self.name, self.pedal, self.calls = name, pedal, []

    def __call__(self, observations):
        self.calls.append(len(observations))
        return np.tile([0.0, self.pedal], (len(observations), 1))


def test_opponents_are_replaced_from_each_races_next_start():
    old, kept, new = Counting("old", 0.25), Counting("kept", 0.5), Counting("new", 0.75)
    env = batch(100, bots=2, bot_population=[old, kept], max_cycles=2)
    env.set_opponents([kept, new, "cautious:0.9"], weights=[1, 2, 1])
    coast(env)
    assert (len(old.calls), len(kept.calls), new.calls) == (1, 1, []) and old.calls[0] + kept.calls[0] == 200
    assert {result["driver"] for race in range(20) for result in env.results(race)} == {None, "old", "kept"}
    infos = [coast(env) for _ in range(3)][-1][4]
    drawn = np.column_stack([infos["opponent"], infos["opponent_1"]])
    assert np.bincount(drawn.ravel()) / 200 == pytest.approx([0.25, 0.5, 0.25], abs=0.09)
    throttle = by_race(env, "throttle")[:, 1:]
    assert (throttle[drawn == 0] == 0.5).all() and (throttle[drawn == 1] == 0.75).all()
    for race in range(10):
        results = {result["name"]: (result["opponent"], result["driver"]) for result in env.results(race)}
        assert results["bot_1"] == (drawn[race, 1], ["kept", "new", "cautious:0.9"][drawn[race, 1]])


def test_a_league_does_not_keep_the_drivers_that_it_has_dropped():
    env = batch(2, bots=1, max_cycles=1, autoreset_mode="SameStep")
    for generation in range(10):
        env.set_opponents([Counting(str(generation), 0.0)])
        coast(env), coast(env)
    assert sorted(env.batch._bots.names().values()) == ["8", "9"]


def test_a_population_that_is_refused_leaves_none_of_its_drivers_behind():
    env, hurried = batch(2, bots=1), Counting("hurried", 0.0)
    hurried.observation_spec = {"decision_hz": 20}
    with pytest.raises(RaceError, match="decision_hz=20"):
        env.set_opponents([Counting("sound", 0.0), hurried])
    assert not env.batch._bots.names()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"grip": [1.0]}}, "key in vary.*'grip_scale'"),
        ({"vary": {"grip_scale": {"low": 1.0, "high": 0.9}}}, "above its"),
        ({"vary": {"grip_scale": {"min": 0.9, "max": 1.0}}}, '"low" and "high"'),
        ({"vary": {"grip_scale": [1.0, 7]}}, "grip_scale must be a number from 0.2 to 2"),
        ({"vary": {"action_delay": {"low": 0, "high": 2.5}}}, "whole number"),
        ({"vary": {"track": []}}, "list of 1 to"),
        ({"vary": {"reward": {"progres": [1.0]}}}, "reward term in vary"),
        ({"vary": {"mass_scale": [1.4]}, "mass_scale": 1.4}, "times its draw"),
        ({"power_scale": [1.0, 1.0]}, "one for each of the 1 cars"),
        ({"car_names": ["bot_0"], "bots": 1}, "a different name"),
        ({"reward_by_team": {"red": "progress"}}, "needs teams"),
        ({"reward_by_team": {"rde": "progress"}, "teams": ["red"]}, "'rde'.*'red'"),
        ({"start": lambda track, count, random: [{"s": 0.0, "offset": 90.0}]}, "overlaps the wall"),
        ({"start": lambda track, count, random: None}, "must return placements"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(RaceError, match=message):
        batch(2, **options)


def test_values_as_numpy_and_json_give_them():
    with pytest.raises(RaceError, match="finite"):
        batch(1, reward={"progress": np.float32("inf")})
    env = batch(1, num_cars=2, teams=[0, 1], reward="progress", reward_by_team={"1": {"progress": np.float32(-1)}})
    assert np.sign(coast(env)[1]).tolist() == [1, -1]


def test_a_race_whose_start_failed_starts_on_the_next_step():
    failures = iter([False, True, False, False])

    def start(track, count, random):
        return 1 / 0 if next(failures) else [{"s": 10.0}]

    env = batch(1, start=start, max_cycles=1, autoreset_mode="SameStep")
    with pytest.raises(ZeroDivisionError):
        coast(env)
    assert [coast(env)[4]["active"].item() for _ in range(2)] == [False, True]


def test_a_flying_lap_starts_at_speed_just_before_the_line():
    env = batch(40, num_cars=2, start="flying_lap")
    first, second = by_race(env, "progress").T
    assert -40 < first.min() < -35 and -10 < first.max() < -5 and second == pytest.approx(first - 12)
    assert by_race(env, "speed").min() > 25
