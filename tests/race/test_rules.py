import math

import numpy as np
import pytest
from proving_ground import hold, race_out, scene, stadium

import gt_race_env


def test_the_grid_stands_still_behind_the_line_in_two_columns():
    env = gt_race_env.parallel_env(num_cars=20, track=stadium())
    infos = list(env.reset(seed=0)[1].values())
    assert [info["progress"] for info in infos] == pytest.approx([-6 - 8 * slot for slot in range(20)], abs=0.1)
    assert [info["position"] for info in infos] == list(range(1, 21))
    assert not env.telemetry()["velocity"].any()
    assert np.sign(env.telemetry()["offset"]).tolist() == [1, -1] * 10


def test_rolling_and_spread_starts_are_moving_and_on_the_road():
    for start, spans in (("rolling", (200, 300)), ("spread", (3000, 6000))):
        env = gt_race_env.parallel_env(num_cars=20, start=start)
        env.reset(seed=1)
        telemetry = env.telemetry()
        assert telemetry["speed"].min() > 8 and not telemetry["tyres_out"].any()
        assert spans[0] < np.ptp(telemetry["progress"]) < spans[1]


def test_a_placed_car_is_where_it_was_asked_to_be():
    telemetry = scene({"s": 120.0, "offset": -2.0, "speed": 50.0, "heading": 0.3}).telemetry()
    assert telemetry["position"][0, :2] == pytest.approx([120, -2])
    assert telemetry["velocity"][0] == pytest.approx([50 * math.cos(0.3), 50 * math.sin(0.3), 0])
    assert telemetry["orientation"][0] == pytest.approx([0, 0, math.sin(0.15), math.cos(0.15)])
    assert (telemetry["s"][0], telemetry["offset"][0], telemetry["heading"][0]) == pytest.approx((120, -2, 0.3))


def test_lap_times_add_up_to_the_race_time_from_every_grid_slot():
    env = gt_race_env.parallel_env(num_cars=20, track="club", laps=2)
    env.reset(seed=0)
    for result in race_out(env).values():
        assert result["status"] == "finished" and len(result["lap_times"]) == 2
        assert sum(result["lap_times"]) == pytest.approx(result["race_time"], abs=1e-9)
        assert all(env.par_time < lap < 1.8 * env.par_time for lap in result["lap_times"])


def test_the_line_is_timed_within_the_tick():
    for metres in (1.0, 1.1, 1.2):
        env = scene({"s": stadium().length - metres, "speed": 20}, laps=1)
        hold(env, 1)
        assert env.results()[0]["race_time"] == pytest.approx(metres / 20, abs=2e-4)


def test_crossing_the_line_again_after_reversing_is_no_lap():
    env = scene({"s": 5, "speed": -8}, recovery=False)
    assert hold(env, 15)[-1][0]["progress"] < -3
    last = hold(env, 50, (0, 1))[-1][0]
    assert last["progress"] > 10 and last["laps"] == 0


@pytest.mark.parametrize("mistake", [None, "off_course", "wall_contact", "recovery"])
def test_a_mistake_spoils_that_lap_only(mistake):
    track = stadium(straight=300.0, radius=60.0, **{"wall": 8.3} if mistake == "wall_contact" else {"wall": 20.0})
    env = scene({"s": 0, "speed": 0 if mistake == "recovery" else 20}, track=track, laps=2)
    if mistake == "recovery":
        hold(env, 51)
    elif mistake:
        while not hold(env, 1, (-0.02, 0.1))[0][0][mistake]:
            pass
    assert race_out(env)["car_0"]["laps_valid"] == [mistake is None, True]


def test_a_lap_begun_part_of_the_way_round_sets_no_time():
    result = race_out(scene({"s": stadium().length - 50, "speed": 20}, laps=1))["car_0"]
    assert result["laps_valid"] == [False] and result["best_lap"] is None


def test_a_stranded_car_is_recovered_to_the_edge_no_further_along():
    env = scene({"s": 100, "offset": 9.5, "heading": math.pi / 2})
    before = hold(env, 49, (0, 0.5))[-1][0]
    assert not any(event["kind"] == "recovery" for event in env.events())
    after = hold(env, 1, (0, 0.5))[-1][0]
    telemetry = env.telemetry()
    assert env.events()[-1] == {"time": 5.0, "kind": "recovery", "car": "car_0", "other": None, "penalty": 0.0}
    assert after["speed"] == 0 and after["progress"] == pytest.approx(before["progress"], abs=0.01)
    assert abs(telemetry["offset"][0]) == pytest.approx(6.7) and telemetry["heading"][0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("recovery", [True, False])
def test_an_overturned_car_is_put_back_on_its_wheels(recovery):
    env = scene({"s": 100, "speed": 20}, recovery=recovery)
    env.batch.world.cars["orientation"][0, 0] = (1, 0, 0, 0)
    hold(env, 1)
    assert env.events()[0]["kind"] == "recovery"
    assert env.telemetry()["orientation"][0] == pytest.approx([0, 0, 0, 1], abs=1e-3)


def test_a_recovered_car_is_a_ghost_until_it_is_clear():
    env = scene({"s": 400})
    hold(env, 50)
    edge = env.telemetry()["offset"][0]
    env = scene({"s": 400}, {"s": 220, "offset": edge, "speed": 30})
    infos = hold(env, 52, (0, 0), (0, 0.15))
    assert env.telemetry()["ghost"][0] and env.telemetry()["s"][1] < 395
    infos += hold(env, 20, (0, 0), (0, 0.15))
    assert not any(step[0]["car_contact"] for step in infos)
    assert env.telemetry()["s"][1] > 410 and not env.telemetry()["ghost"][0]


def test_two_ghosts_cannot_keep_each_other_company_through_a_race():
    env = scene({"s": 100, "offset": 2}, {"s": 101, "offset": -2})
    hold(env, 52)
    assert env.telemetry()["ghost"].tolist() == [False, True]
    for _ in range(150):
        env.step(env.builtin_actions())
        cars = env.telemetry()
        assert not (cars["ghost"] & (cars["speed"] > 45)).any()
    assert not cars["ghost"].any()


def test_positions_are_the_order_on_the_road_and_results_the_order_after_penalties():
    end = stadium().length
    cars = [{"s": end - 60, "speed": 30, "offset": 10, "heading": 0.2}, {"s": end - 75, "speed": 28}]
    env = scene(*cars, laps=1)
    places = {}
    while env.agents:
        places |= {
            car: info["position"] for car, info in env.step(env.builtin_actions() | {"car_0": (0.3, 1)})[4].items()
        }
    first, second = env.results()
    assert places == {"car_0": 1, "car_1": 2}
    assert (first["name"], second["name"]) == ("car_1", "car_0") and second["penalty"] > 1


def test_a_bot_still_running_at_the_flag_can_be_classified_ahead():
    end = stadium().length
    env = gt_race_env.parallel_env(num_cars=1, bots=1, track=stadium(), laps=1)
    env.reset(options={"cars": [{"s": end - 30, "speed": 30, "offset": 10}, {"s": end - 45, "speed": 30}]})
    while env.agents:
        env.step({"car_0": (0.3, 0)})
    before = env.telemetry()
    assert before["running"][1]
    assert [(result["name"], result["status"]) for result in env.results()] == [
        ("bot_0", "finished"),
        ("car_0", "finished"),
    ]
    assert np.array_equal(env.telemetry()["position"], before["position"])
