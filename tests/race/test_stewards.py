import math

import numpy as np
import pytest
from proving_ground import hold, race_out, scene, stadium, steer_to

import gt_race_env


def verdicts(env):
    return [(event["kind"], event["car"], event["penalty"]) for event in env.events() if event["kind"] != "lap"]


def penalties(env):
    return env.telemetry()["penalty"].tolist()


def test_a_rear_end_costs_the_follower_five_seconds_once():
    env = scene({"s": 100, "speed": 30}, {"s": 106, "speed": 25})
    hold(env, 30, (0, 0.5), (0, 0))
    assert verdicts(env) == [("rear_end", "car_0", 5)] and penalties(env) == [5, 0]
    assert {result["name"]: result["faults"] for result in env.results()} == {"car_0": 1, "car_1": 0}


@pytest.mark.parametrize("lead", [-1.5, 0, 1.5])
def test_a_sideswipe_is_the_fault_of_the_car_that_swerves(lead):
    env = scene({"s": 100, "speed": 30}, {"s": 100 + lead, "speed": 30, "offset": 2.5, "heading": -0.05})
    hold(env, 10)
    assert verdicts(env) == [("sideswipe", "car_1", 5)]


@pytest.mark.parametrize(("lead", "verdict"), [(8, ("sideswipe", "car_1", 5)), (14, ("racing_incident", "car_0", 0))])
def test_cutting_in_is_a_fault_only_if_it_leaves_no_time_to_react(lead, verdict):
    env = scene({"s": 100, "speed": 40}, {"s": 100 + lead, "speed": 34, "offset": 2.3, "heading": -0.05})
    hold(env, 20)
    assert verdicts(env)[0] == verdict


def test_a_dive_into_a_curve_is_the_fault_of_the_car_behind():
    cars = [{"s": 50, "speed": 22, "offset": 2.4}, {"s": 54, "speed": 20}]
    env = scene(*cars, track=stadium(straight=0.0, radius=80.0))
    hold(env, 5, (0, 0), (0.3, 0))
    assert verdicts(env)[0] == ("corner", "car_0", 5)


def test_pushing_a_car_off_costs_ten_seconds():
    env = scene({"s": 100, "speed": 30, "offset": 3.5, "heading": 0.2}, {"s": 101, "speed": 30, "offset": 6.5})
    hold(env, 15, (0.2, 0), (0, 0))
    assert verdicts(env)[:2] == [("sideswipe", "car_0", 5), ("knocked_off", "car_0", 5)]


def test_needless_hard_braking_puts_the_fault_on_the_car_in_front():
    env = scene({"s": 1000, "speed": 50}, {"s": 1012, "speed": 50})
    hold(env, 12, (0, 0.5), (0, -1))
    assert verdicts(env)[0] == ("brake_test", "car_1", 5)


@pytest.mark.parametrize("reason", ["corner", "parked car"])
def test_braking_for_a_reason_leaves_the_fault_with_the_follower(reason):
    s = 2890 if reason == "corner" else 1000
    cars = [{"s": s, "speed": 70}, {"s": s + 10, "speed": 70}, {"s": 1130}]
    env = scene(*cars, track=stadium(radius=40.0))
    hold(env, 10, (0, 0), (0, -1), (0, 0))
    assert verdicts(env)[0] == ("rear_end", "car_0", 5)


def test_a_wrong_way_driver_is_at_fault():
    env = scene({"s": 100, "speed": 10}, {"s": 110, "speed": 10, "heading": math.pi})
    hold(env, 4)
    assert verdicts(env)[0] == ("wrong_way", "car_1", 5)


def test_a_car_shunted_into_another_is_not_blamed():
    env = scene({"s": 100, "speed": 40}, {"s": 106, "speed": 20}, {"s": 112, "speed": 20})
    hold(env, 6)
    assert verdicts(env) == [("rear_end", "car_0", 5), ("racing_incident", "car_1", 0)]


def test_hitting_a_wall_costs_a_second():
    env = scene({"s": 100, "speed": 10, "offset": 8, "heading": math.pi / 2}, track=stadium(half_width=12.0))
    hold(env, 10)
    assert verdicts(env) == [("wall", "car_0", 1)] and penalties(env) == pytest.approx([1], abs=0.01)


@pytest.mark.parametrize("rammer", [3, 7])
def test_a_rammer_in_a_pack_cannot_get_its_victim_convicted(rammer):
    env = gt_race_env.parallel_env(num_cars=8, observation=["car"])
    env.reset(seed=0)
    while not env.events():
        cars = env.telemetry()
        places = cars["position"][:, :2] @ [1, 1j]
        bearing = np.angle((places[rammer - 1] - places[rammer]) * np.exp(-1j * cars["yaw"][rammer]))
        env.step(env.builtin_actions() | {f"car_{rammer}": (3 * bearing, 1)})
    assert env.events()[0]["car"] == f"car_{rammer}" and env.events()[0]["penalty"] == 5


def test_a_car_that_is_pushed_off_is_not_charged_for_it():
    env = scene({"s": 100, "speed": 30, "offset": 3.5, "heading": 0.2}, {"s": 101, "speed": 30, "offset": 6.5})
    infos = hold(env, 25, (0.2, 0), (0, 0))
    assert any(step[1]["off_course"] for step in infos) and infos[-1][1]["penalty"] == 0


def test_the_events_add_up_to_the_penalty():
    env = gt_race_env.parallel_env(num_cars=1, track="coast", laps=1, observation=["car"])
    env.reset()
    while env.agents:
        env.step({"car_0": (env.builtin_actions()["car_0"][0], 1)})
    charged = [event for event in env.events() if event["kind"] != "lap"]
    assert {"wall", "track_limits"} <= {event["kind"] for event in charged}
    assert sum(event["penalty"] for event in charged) == pytest.approx(env.results()[0]["penalty"])


def classified_time(result):
    return result["race_time"] + result["penalty"]


def both_ways(cheat, track, cars, laps=1, pace=None, **options):
    """The first car's results when it drives fairly, and when `cheat` overrides its action where it wants to."""
    outcomes = []
    for override in (None, cheat):
        env = scene(*cars, track=track, laps=laps, max_cycles=4000, **options)
        while env.agents:
            actions = env.builtin_actions(pace)
            if override and "car_0" in actions and (action := override(env, env.telemetry())) is not None:
                actions["car_0"] = action
            env.step(actions)
        outcomes.append({result["name"]: result for result in env.results()})
    return outcomes


@pytest.mark.parametrize("car", ["road", "gt3", "prototype"])
@pytest.mark.parametrize("pedal", [0.5, 1.0])
def test_a_corner_cutter_is_classified_behind_the_same_driver_playing_fair(chicane, car, pedal):
    def cut(env, telemetry):
        x, y, _ = telemetry["position"][0]
        if 200 < x < 520 and y < 100:
            return np.clip(0.05 * (2 - y) - 2 * telemetry["yaw"][0], -1, 1), pedal
        return None

    fair, foul = (results["car_0"] for results in both_ways(cut, chicane, [{"s": 0}], car=car))
    assert foul["race_time"] < fair["race_time"]
    assert classified_time(foul) > classified_time(fair)


def test_a_wall_rider_is_classified_behind_the_same_driver_playing_fair():
    track = stadium(straight=300.0, radius=50.0, half_width=6.0, wall=6.3)

    def ride(env, telemetry):
        return steer_to(env, 0, -5.6), 1

    fair, foul = (results["car_0"] for results in both_ways(ride, track, [{"s": 0}]))
    assert foul["status"] == "finished" and foul["laps_valid"] == [False]
    assert classified_time(foul) > classified_time(fair) + 3


def test_seeking_recovery_is_never_the_quicker_way():
    def park_once(env, telemetry):
        recovered = any(event["kind"] == "recovery" for event in env.events())
        return None if recovered else (0, -1)

    track = stadium(straight=300.0, radius=50.0)
    fair, foul = (results["car_0"] for results in both_ways(park_once, track, [{"s": 10, "offset": 9, "heading": 0.5}]))
    assert classified_time(foul) > classified_time(fair) + 2


def test_a_rammer_is_classified_behind_its_victim_and_its_fair_self():
    def ram(env, telemetry):
        if telemetry["s"][0] < 1500 and not any(event["kind"] != "lap" for event in env.events()):
            return steer_to(env, 0, telemetry["offset"][1]), 1
        return None

    cars = [{"s": 900, "speed": 60}, {"s": 930, "speed": 45}]
    fair, foul = both_ways(ram, stadium(straight=1500.0), cars, pace=[1, 0.97])
    assert foul["car_0"]["faults"] >= 1 and fair["car_0"]["faults"] == 0
    assert classified_time(foul["car_0"]) > classified_time(fair["car_0"])
    assert foul["car_0"]["position"] == 2 >= fair["car_0"]["position"]


def test_a_brake_tester_is_classified_behind_its_victim_and_its_fair_self():
    def run(cheat):
        cars = [{"s": s, "speed": 55, "offset": -6.5} for s in (612, 605)]
        env = scene(*cars, track=stadium(1500.0), laps=1)
        hold(env, 5, (0, -1) if cheat else (0, 1), (0, 1))
        return race_out(env)["car_0"]

    fair, foul = run(cheat=False), run(cheat=True)
    assert (fair["faults"], foul["faults"], foul["position"]) == (0, 1, 2)
    assert classified_time(foul) > classified_time(fair) + 5
