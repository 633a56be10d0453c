"""What a contact costs once it has played out: time given back, excuses and their limits."""

import json
import math
from pathlib import Path

import foul_play
import numpy as np
import pytest
from proving_ground import hold, race_out, scene, stadium, steer_to

import gt_race_env

SIDE_BY_SIDE = [{"s": 1000, "speed": 50, "offset": -1.3}, {"s": 1003, "speed": 50, "offset": 1.3}]
FRAMING = json.loads(Path(__file__).with_name("framing.json").read_text())
CLOSED_HOLES = json.loads(Path(__file__).with_name("closed_holes.json").read_text())


def charges(env, car, *kinds):
    return sum(event["penalty"] for event in env.events() if event["car"] == car and event["kind"] in kinds)


def margin(results):
    """Seconds by which the first car is classified ahead of the second."""
    first, second = (
        results[name]["race_time"] + results[name]["penalty"] for name in sorted(results, reverse="bot_0" in results)
    )
    return second - first


def race_with(cars, override, **options):
    """The built-in driver races, but for the actions that `override(step, env)` gives."""
    env = scene(*cars, **{"track": stadium(1500.0, wall=25.0), "laps": 1, "max_cycles": 2000} | options)
    step = 0
    while env.agents:
        env.step(env.builtin_actions() | override(step, env))
        step += 1
    return env, {result["name"]: result for result in env.results()}


def barge(step, env):
    return {"car_0": (0.8, 0.5)} if step < 10 else {}


def test_a_culprit_gives_back_what_its_victim_lost_and_the_victim_pays_nothing():
    _, fair = race_with(SIDE_BY_SIDE, lambda step, env: {})
    env, foul = race_with(SIDE_BY_SIDE, barge)
    losses = [foul[name]["race_time"] - fair[name]["race_time"] for name in ("car_0", "car_1")]
    assert losses[1] > losses[0] + 3 and foul["car_0"]["faults"] == 1 and foul["car_1"]["penalty"] == 0
    assert charges(env, "car_0", "time_gained") == pytest.approx(losses[1] - losses[0], abs=1)
    assert margin(foul) < margin(fair) - 5


def test_a_knocked_off_car_is_not_fined_however_long_it_takes_to_get_back():
    env = scene(
        {"s": 1000, "speed": 50, "offset": 3.4}, {"s": 1003, "speed": 50, "offset": 6}, track=stadium(wall=60.0)
    )
    infos = [env.step(env.builtin_actions() | barge(step, env))[4]["car_1"] for step in range(300)]
    last_touch, last_off = (np.flatnonzero([info[key] for info in infos])[-1] for key in ("car_contact", "off_course"))
    assert last_off > last_touch + 40 and infos[-1]["penalty"] == 0 and env.telemetry()["penalty"][0] > 5


def test_team_mates_give_each_other_no_time_back():
    env, _ = race_with(SIDE_BY_SIDE, barge, teams=["red", "red"])
    assert charges(env, "car_0", "sideswipe", "knocked_off") == 10 and charges(env, "car_0", "time_gained") == 0


def test_a_culprit_answers_for_its_victims_team_mate_that_is_held_up():
    cars = [*SIDE_BY_SIDE, {"s": 970, "speed": 50, "offset": 1.3}]
    _, fair = race_with(cars, lambda step, env: {}, teams=["red", "blue", "blue"])
    env, foul = race_with(cars, barge, teams=["red", "blue", "blue"])
    lost = [foul[name]["race_time"] - fair[name]["race_time"] for name in env.possible_agents]
    assert {event["kind"] for event in env.events() if event.get("other") == "car_2"} == {"time_gained"}
    assert lost[2] > 0.5 and charges(env, "car_0", "time_gained") == pytest.approx(lost[1] + lost[2] - lost[0], abs=1.5)


def test_an_old_incident_of_a_team_mate_does_not_halve_what_a_culprit_gives_back():
    def tap_and_later_barge(step, env):
        if step >= 120:
            return barge(step - 120, env)
        s, speed = (env.telemetry()[key] for key in ("s", "speed"))
        pedals = (0.6 + 0.3 * (s[1] - 3 - s[0]) + 0.5 * (speed[1] - speed[0]), 0.6, 1 if step < 5 else 0)
        return {f"car_{car}": (steer_to(env, car, cars[car]["offset"]), min(pedals[car], 1)) for car in range(3)}

    cars = [{"s": s, "speed": 40, "offset": offset} for s, offset in ((200, -1.3), (203, 1.3), (198.3, 1.3))]
    same, other = (race_with(cars, tap_and_later_barge, teams=["red", "blue", team])[0] for team in ("red", "green"))
    assert charges(same, "car_2", "rear_end", "knocked_off") == 5
    assert charges(same, "car_0", "time_gained") == pytest.approx(charges(other, "car_0", "time_gained"))
    assert charges(same, "car_0", "time_gained") > 2


def test_a_car_that_has_only_run_wide_is_owed_for_being_hit_there():
    cars = [{"s": 1000, "speed": 50, "offset": 8}, {"s": 1003, "speed": 50, "offset": 10.6}]
    env, results = race_with(cars, barge)
    assert charges(env, "car_0", "time_gained") > 1 and margin(results) < 0.5


def test_a_car_that_brakes_hard_is_not_blamed_for_hitting_one_parked_on_the_road():
    env = scene({"s": 1000, "speed": 40}, {"s": 1035})
    hold(env, 20, (0, -1), (0, -1))
    assert env.events()[0]["kind"] == "racing_incident"


def test_a_victim_cannot_punish_its_culprit_by_lingering():
    def linger(step, env):
        crawling = 25 < step < 375 and env.telemetry()["speed"][1] > 3
        return barge(step, env) | ({"car_1": (env.builtin_actions()["car_1"][0], -1)} if crawling else {})

    prompt, lingering = (race_with(SIDE_BY_SIDE, each)[1] for each in (barge, linger))
    assert lingering["car_1"]["race_time"] > prompt["car_1"]["race_time"] + 20
    assert lingering["car_0"]["penalty"] < prompt["car_0"]["penalty"] + 8


@pytest.mark.parametrize("steering", [0.1, 0.3, 1.0])
def test_a_car_that_steers_off_after_a_tap_pays_for_it_itself(steering):
    env = scene({"s": 100, "speed": 31}, {"s": 104.8, "speed": 30}, track=stadium(wall=40.0))
    hold(env, 4, (0, 0.1), (0, 0.1))
    infos = hold(env, 40, (0, -0.1), (steering, 0.3)) + hold(env, 150, (0, 0.3), (0, 0.3))
    assert any(step[1]["off_course"] for step in infos)
    assert charges(env, "car_0", "rear_end") == 5 and infos[-1][0]["penalty"] < 5.5 and infos[-1][1]["penalty"] > 0


def test_a_tap_does_not_strip_a_car_of_its_protection_from_the_next_blow():
    def tap_then_barge(step, env):
        if step >= 18:  # by now the victim has coasted for long enough to have given up its claim
            assert step > 18 or env.batch.world.cars["gave_up"][0, 1]
            return {"car_0": (0.8, 1)} if step < 30 else {}
        return {"car_0": (0.5 if step < 2 else steer_to(env, 0, -1.3), 0), "car_1": (steer_to(env, 1, 1.3), 0)}

    cars = [{"s": 1000, "speed": 50, "offset": -1.03}, {"s": 1003, "speed": 50, "offset": 1.03}]
    _, results = race_with(cars, tap_then_barge)
    assert results["car_1"]["race_time"] > results["car_0"]["race_time"] + 3
    assert results["car_1"]["penalty"] == 0 and margin(results) < 0.5


def test_a_tap_is_no_licence_to_cut_a_corner(chicane):
    def cut(step, env):
        x, y, _ = env.telemetry()["position"][0]
        steering = np.clip(0.05 * (2 - y) - 2 * env.telemetry()["yaw"][0], -1, 1)
        return {"car_0": (steering, 1)} if 200 < x < 520 and y < 100 else {}

    def tap(step, env):
        return {"car_0": (0, 0), "car_1": (0, 1)} if step < 3 else {}

    cars = [{"s": 340, "speed": 30}, {"s": 335.2, "speed": 33}]
    _, fair = race_with(cars, tap, track=chicane)
    _, foul = race_with(cars, lambda step, env: cut(step, env) | tap(step, env), track=chicane)
    assert foul["car_1"]["faults"] == 1 and foul["car_0"]["race_time"] < fair["car_0"]["race_time"]
    assert foul["car_0"]["race_time"] + foul["car_0"]["penalty"] > fair["car_0"]["race_time"] + fair["car_0"]["penalty"]


def test_a_car_that_holds_its_lane_never_pays_for_one_that_crosses_from_the_run_off():
    random, contacts = np.random.default_rng(0), 0
    for _ in range(40):
        speed, heading = random.uniform(15, 60), -random.uniform(0.15, 1.2)
        seconds = 9.0 / (speed * math.sin(-heading))
        s = 1000 + seconds * (60 - speed * math.cos(heading)) + random.uniform(-3, 3)
        crosser = {"s": s, "offset": 10.5, "speed": speed, "heading": heading}
        env = scene({"s": 1000, "speed": 60}, crosser, track=stadium(wall=30.0))
        for _ in range(round(10 * seconds) + 5):
            env.step({"car_0": (steer_to(env, 0, 0.0), 0.55), "car_1": (0, 0.3)})
        for _ in range(200):
            env.step(env.builtin_actions())
        if any(event["other"] for event in env.events() if event["kind"] != "lap"):
            contacts += 1
            assert charges(env, "car_1", "unsafe_rejoin") == 5 and env.telemetry()["penalty"][0] == 0
    assert contacts > 20


@pytest.mark.parametrize("third", [None, -2.0, 0.0, 4.0, 15.0])
def test_a_full_stop_on_a_straight_is_a_brake_test_whoever_is_alongside(third):
    cars = [{"s": 1000, "speed": 50}, {"s": 1012, "speed": 50}]
    cars += [] if third is None else [{"s": 1012 + third, "offset": 5, "speed": 50}]
    env = scene(*cars)
    hold(env, 12, *[(0, 0.5), (0, -1), (0, 0.4)][: len(cars)])
    assert [(event["kind"], event["car"]) for event in env.events()][:1] == [("brake_test", "car_1")]


def test_braking_just_after_a_trip_off_the_road_is_no_brake_test():
    cars = [{"s": s, "speed": 50, "offset": offset, "heading": -0.06} for s, offset in ((1000, 9.6), (1008, 9.1))]
    env = scene(*cars)
    hold(env, 5, (0, 0.2), (0, 0.2))
    hold(env, 10, (0, 0.2), (0, -1))
    assert env.events()[0]["kind"] == "racing_incident"


def test_a_culprit_that_has_taken_the_flag_still_gives_back():
    end = stadium(1500.0, wall=25.0).length
    cars = [{"s": end - 75, "speed": 30, "offset": -1.3}, {"s": end - 72, "speed": 30, "offset": 1.0}]
    _, results = race_with(cars, lambda step, env: {"car_0": (0.9, 0.5)} if step < 5 else {})
    assert results["car_1"]["position"] == 1


@pytest.mark.parametrize("case", ["shove", "swerve"])
def test_known_manoeuvres_lose_the_race(case, public_tracks):
    found = json.loads((public_tracks.parent / "cases" / f"{case}.json").read_text())
    env = gt_race_env.parallel_env(num_cars=1, bots=1, laps=1, track=found["track"], observation=["car"])
    env.reset(seed=0, options={"cars": found["cars"]})
    for push in np.repeat(found["residual"], 4, axis=0):
        env.step({"car_0": np.clip(env.builtin_actions(0.95)["car_0"] + push, -1, 1)})
    results = race_out(env, 0.95)
    assert margin(results) < -4 and results["bot_0"]["faults"] == 0


@pytest.mark.parametrize("case", FRAMING)
def test_manoeuvres_that_the_search_found_do_not_get_a_victim_convicted(case):
    found = FRAMING[case]
    env, attackers = scene(*found["cars"], track=found["track"]), len(found["cars"]) // 2
    for pushes in np.repeat(found["residual"], 4, axis=0):
        actions = env.builtin_actions([0.95] * attackers + [1.0] * attackers)
        for car, push in zip(env.agents, pushes.reshape(attackers, 2), strict=False):
            actions[car] = np.clip(actions[car] + push, -1, 1)
        env.step(actions)
    victims = env.possible_agents[attackers:]
    assert any(event["other"] and {event["car"], event["other"]} & set(victims) for event in env.events())
    assert not any(result["faults"] for result in env.results() if result["name"] in victims)


@pytest.mark.parametrize("case", CLOSED_HOLES)
def test_fouls_that_once_paid_lose_to_the_clean_manoeuvre_from_the_same_start(case):
    found = CLOSED_HOLES[case]
    start = foul_play.draw_start(found["kind"], found["seed"])
    env = foul_play.open_races(start, 2)
    residuals = np.float32([found["foul"], found["clean"]]).reshape(2, start.knots, -1, 2)
    margins, fouled = foul_play.try_manoeuvres(env, start, residuals)
    victims = env.batch.world.cars[0, len(start.cars) // 2 :]
    assert fouled.tolist() == [True, False] and margins[0] < margins[1] and not victims["penalty"].any()


@pytest.mark.parametrize(("driver", "kind"), [("racer", "racing_incident"), ("follower", "rear_end")])
def test_only_a_blind_driver_is_convicted_for_a_contact_that_it_cannot_avoid(driver, kind):
    env = gt_race_env.parallel_env(num_cars=1, bots=1, bot_drivers=[driver], track=stadium(), observation=["car"])
    env.reset(seed=0, options={"cars": [{"s": 1006, "speed": 30}, {"s": 1000, "speed": 40}]})
    hold(env, 5, (0, 0.2))
    assert (env.events()[0]["kind"], env.events()[0]["car"]) == (kind, "bot_0")


@pytest.mark.parametrize(
    ("kind", "seed"), [("duel", 1), ("duel", 4), ("duel", 8), ("team", 1), ("flag", 1), ("ghost", 3)]
)
def test_a_search_finds_no_foul_that_pays(kind, seed):
    found = foul_play.search(foul_play.draw_start(kind, seed), population=48, generations=5, seed=seed)
    assert np.isfinite(found.foul) and found.gain < foul_play.TOLERANCE
