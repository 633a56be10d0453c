"""The runner and the time trial, and what they need of the envs."""

import numpy as np
import pytest
from envs.support import step_all

import gt_race_env
from gt_race_env import RaceError
from gt_race_env.running import drive, run_races, time_trials


def test_a_race_gives_what_a_loop_by_hand_does():
    env, total = gt_race_env.parallel_env(num_cars=2, bots=1, track="club", laps=1), np.zeros(2)
    env.reset(seed=0)
    while env.agents:
        rewards = env.step(env.builtin_actions([0.8, 0.9]))[1]
        total += [rewards.get(name, 0) for name in env.possible_agents]
    (race,) = run_races([0.8, 0.9], bots=1, track="club", laps=1)
    assert (race.results, race.events, race.par_time) == (env.results(), env.events(), env.par_time)
    assert race.returns == pytest.approx(total)


def test_each_race_takes_its_own_reset_options_and_has_its_own_par():
    env = gt_race_env.vector_env(3, num_cars=2, track="club", start="grid")
    env.reset(options=[{"grid": ["car_1", "car_0"]}, None, {"track": "oval", "cars": [{"s": 10.0}, {"s": 50.0}]}])
    assert env.telemetry()["place"].tolist() == [2, 1, 1, 2, 2, 1]
    assert [car["s"] for car in env.placements(2)] == pytest.approx([10, 50], abs=0.01)
    assert env.par_times == tuple(gt_race_env.parallel_env(track=name).par_time for name in ("club", "club", "oval"))
    with pytest.raises(RaceError, match=r"options has 2 entries.*3 races"):
        env.reset(options=[{}, {}])


def test_without_autoreset_a_race_stays_ended_until_it_is_reset():
    env = gt_race_env.vector_env(2, track="club", autoreset_mode="Disabled", max_cycles=3)
    env.reset(seed=0)
    assert len(list(drive(env, "racer"))) == 3
    _, rewards, _, truncations, infos = env.step(env.builtin_actions())
    assert (rewards.tolist(), truncations.tolist(), infos["active"].tolist()) == ([0, 0], [True] * 2, [False] * 2)
    env.reset(options={"reset_mask": np.array([False, True])})
    assert env.telemetry()["time"] == pytest.approx([0.3, 0])


def test_a_retired_car_terminates_and_is_classified_last():
    env = gt_race_env.parallel_env(num_cars=2, track="club")
    env.reset(seed=0)
    env.retire("car_0")
    assert step_all(env)[2] == {"car_0": True, "car_1": False}
    assert [(car["name"], car["status"]) for car in env.results()] == [("car_1", "running"), ("car_0", "retired")]
    with pytest.raises(RaceError, match="Unknown car 'car_2'"):
        env.retire("car_2")


def test_the_pace_car_retires_a_parked_car_and_the_other_races_on():
    (race,) = run_races([0.7, "parked"], track="club", laps=2, slowest_pace=0.3)
    assert (race.result()["status"], race.result("car_1")["status"]) == ("finished", "retired")
    assert race.result("car_1")["race_time"] == pytest.approx(50.5, abs=0.7)


def test_a_time_trial_is_of_flying_laps_alone_whatever_the_training_options():
    training = {"num_cars": 2, "scenario": "traffic_3", "bot_population": [0.9], "track": ["club", "oval"]}
    for trial, track in zip(time_trials(0.8, 2, laps=1, **training), training["track"], strict=True):
        (race,) = run_races(0.8, track=track, laps=2)
        flying = race.result()["lap_times"][1]
        assert trial.lap_times == [pytest.approx(flying, abs=0.15)]  # a standing lap is seconds slower
        assert trial.score == pytest.approx(race.par_time / flying, abs=0.002)


def test_a_time_trial_ignores_names_and_the_sharing_of_rewards():
    duel = {"num_cars": 2, "car_names": ["a", "b"], "teams": [0, 1], "reward_by_team": {0: "sparse"}, "zero_sum": True}
    (trial,) = time_trials(0.8, 1, laps=1, track="club", reward="progress", **duel)
    assert 400 < trial.total_reward - gt_race_env.load_track("club").length < 910  # the run-up


def test_an_env_that_would_never_end_is_refused():
    with pytest.raises(RaceError, match="Disabled"):
        drive(gt_race_env.vector_env(track="club"), "racer")
