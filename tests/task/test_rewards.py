import math

import numpy as np
import pytest
from proving_ground import hold, scene, stadium, steer_to

import gt_race_env
from gt_race_env.task.terms import TERMS

EVERY_TERM = dict.fromkeys(TERMS, 1.0)
KPH = 3.6


def terms(*cars, **options):
    return scene(*cars, **{"reward": EVERY_TERM} | options)


def total(infos, car, term):
    return sum(step[car][f"reward_{term}"] for step in infos)


def test_progress_is_metres_along_the_centre_line():
    # Drag and rolling resistance slow a coasting car by about 0.9 m/s², which loses 5 mm in a tenth of a second.
    straight, slanted = hold(terms({"s": 100, "speed": 30}, {"s": 300, "speed": 30, "heading": math.pi / 3}), 1)[0]
    assert straight["reward_progress"] == pytest.approx(3.0, abs=0.01)
    assert slanted["reward_progress"] == pytest.approx(1.5, abs=0.01)


def test_par_is_the_time_gained_on_the_reference_lap():
    env = terms({"s": 100}, {"s": 50, "speed": 20}, track=stadium(straight=0.0, radius=60.0))
    parked, moving = hold(env, 1)[0]
    par_speed = 2 * math.pi * 60 / env.par_time  # along the centre line; it is steady round a circle
    assert parked["reward_par"] == pytest.approx(-0.1, abs=1e-4)
    assert moving["reward_par"] == pytest.approx(2.0 / par_speed - 0.1, abs=1e-3)


def test_the_inside_of_a_bend_covers_more_centre_line():
    env = terms({"s": 50, "speed": 20, "offset": 6}, track=stadium(straight=0.0, radius=60.0))
    assert hold(env, 1)[0][0]["reward_progress"] == pytest.approx(2.0 * 60 / 54, abs=0.01)


def test_off_course_masks_gains_keeps_losses_and_charges_for_speed():
    env = terms({"s": 100, "speed": 20, "offset": 10}, {"s": 300, "speed": 20, "offset": 10, "heading": math.pi})
    onwards, backwards = hold(env, 1)[0]
    assert onwards["off_course"] and onwards["reward_progress"] == 0
    assert backwards["reward_progress"] == pytest.approx(-2.0, abs=0.02)
    assert onwards["reward_off_course_squared"] == pytest.approx(-0.1 * (onwards["speed"] * KPH) ** 2)
    assert onwards["reward_off_course_linear"] == pytest.approx(-0.1 * onwards["speed"] * KPH)


def test_two_tyres_out_is_still_on_course():
    (info,) = hold(terms({"s": 100, "speed": 20, "offset": 8}), 1)[0]
    assert not info["off_course"] and info["reward_off_course_linear"] == 0 and info["reward_progress"] > 1.9


@pytest.mark.parametrize("exponent", [2, 1])
def test_the_wall_charges_for_the_speed_before_the_impact(exponent):
    car = {"s": 100, "speed": 30, "offset": 9, "heading": math.pi / 2}
    env = terms(car, reward_options={"wall_exponent": exponent}, decision_hz=60)
    hit = next(step[0] for step in hold(env, 6) if step[0]["wall_contact"])
    assert hit["speed"] < 10
    assert hit["reward_wall"] == pytest.approx(-((30 * KPH) ** exponent) / 60, rel=0.01)
    assert hit["reward_wall_speed"] == pytest.approx(-900, rel=0.01)


@pytest.mark.parametrize("exponent", [1, 4])
def test_tyre_slip_multiplies_each_tyres_two_slips(exponent):
    env = terms({"s": 100, "speed": 30, "offset": -5}, reward_options={"slip_exponent": exponent})
    info = hold(env, 4, (0.8, -0.8))[-1][0]
    ratios, angles = env.telemetry()["slip_ratio"][0], env.telemetry()["slip_angle"][0]
    expected = -sum(min(abs(ratio), 1) ** exponent * abs(angle) for ratio, angle in zip(ratios, angles, strict=True))
    assert expected < 0 and info["reward_tyre_slip"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("gap", "earned", "lost"), [(10, 1, 1), (30, 1, 0), (40.5, 1, 0), (42, 0, 0), (-19.5, 1, 1)])
def test_passing_pays_for_ground_gained_on_near_cars(gap, earned, lost):
    chaser, other = hold(terms({"s": 100, "speed": 30, "offset": 4}, {"s": 100 + gap, "speed": 20}), 1)[0]
    assert chaser["reward_passing"] == pytest.approx(earned, abs=0.01)
    assert other["reward_passing"] == pytest.approx(-lost, abs=0.01)


def test_passing_sums_over_opponents_and_works_across_the_line():
    cars = [{"s": -5, "speed": 30}, {"s": 5, "speed": 20, "offset": 4}, {"s": 15, "speed": 10, "offset": -4}]
    assert hold(terms(*cars), 1)[0][0]["reward_passing"] == pytest.approx(1 + 2, abs=0.02)


def test_passing_off_course_earns_nothing_but_being_passed_there_costs():
    cars = [{"s": 100, "speed": 20, "offset": 10}, {"s": 110, "speed": 10}, {"s": 90, "speed": 25}]
    assert hold(terms(*cars), 1)[0][0]["reward_passing"] == pytest.approx(-0.5, abs=0.02)


def test_ghosts_and_finishers_earn_and_cost_no_passing_reward():
    env = terms({"s": 94, "speed": 6}, {"s": 130, "offset": -3})
    infos = hold(env, 58, (0, 0.05), (0, 0))
    assert env.telemetry()["ghost"][1]
    assert infos[48][0]["reward_passing"] > 0.3
    assert total(infos[49:], 0, "passing") == total(infos[49:], 1, "passing") == 0

    length = stadium().length
    env = terms({"s": length - 1, "speed": 50}, {"s": length - 15, "speed": 10, "offset": 4}, laps=1)
    assert [info["reward_passing"] for info in hold(env, 1)[0]] == [0, 0]


def test_a_rear_end_charges_the_follower_for_the_closing_speed():
    rear, front = hold(terms({"s": 100, "speed": 30}, {"s": 105, "speed": 20}), 1)[0]
    assert rear["reward_collision"] == front["reward_collision"] == -1
    assert rear["reward_rear_end"] == pytest.approx(-100, rel=0.01)
    assert (rear["reward_unsporting"], front["reward_unsporting"], front["reward_rear_end"]) == (-1, 0, 0)


def test_only_the_car_that_swerves_on_a_straight_is_unsporting():
    infos = hold(terms({"s": 100, "speed": 30, "offset": -2.6, "heading": 0.1}, {"s": 100, "speed": 30}), 5)
    assert total(infos, 0, "unsporting") <= -1 and total(infos, 1, "unsporting") == 0


def test_a_contact_in_a_curve_that_neither_caused_is_unsporting_for_both():
    # Driving straight on in this bend each would drift out by 0.3 m/s or so; the headings cancel that.
    cars = [{"s": 50, "speed": 10, "offset": side * 1.12, "heading": 0.004 - side * 0.04} for side in (1, -1)]
    env = terms(*cars, track=stadium(straight=0.0, radius=300.0))
    infos = hold(env, 3)
    assert [event["kind"] for event in env.events()] == ["racing_incident"]
    assert total(infos, 0, "unsporting") == total(infos, 1, "unsporting") <= -1


def test_lap_and_finish_pay_at_the_flag_from_first_to_last():
    cars = [{"s": stadium().length - gap, "speed": 30, "offset": lane} for gap, lane in ((2, 0), (1, 4), (2.5, -4))]
    infos = hold(terms(*cars, laps=1), 1)[0]
    assert [info["reward_lap"] for info in infos] == [1, 1, 1]
    assert [info["reward_finish"] for info in infos] == [0.5, 1, 0]


@pytest.mark.parametrize(
    ("preset", "weights"),
    [
        ("seaside", (1, 0.01, 0, 0.01, 0.25, 0.5, 5, 0.1, 0, 0, 0, 0)),
        ("maggiore", (1, 0.01, 0, 0.01, 0.25, 0.5, 4, 0.1, 0, 0, 0, 0)),
        ("sarthe", (1, 0, 5, 0.01, 0, 0.5, 5, 0.1, 5, 0, 0, 0)),
        ("progress", (1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)),
        ("fuchs", (1, 0, 0, 0, 0, 0, 0, 0, 0, 0.0005, 0, 0)),
        ("sparse", (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1)),
    ],
)
def test_presets_weight_the_terms_and_the_terms_add_up(preset, weights):
    end = stadium().length
    cars = [
        {"s": 100, "speed": 30},
        {"s": 105, "speed": 20},
        {"s": 300, "speed": 30, "offset": 10, "heading": 0.5},
        {"s": end - 1, "speed": 30},
    ]
    actions = {f"car_{car}": (0.5, -0.5) for car in range(4)} | {"car_0": (0.5, 0)}  # so that it is at fault
    _, rewards, _, _, infos = terms(*cars, laps=1, reward=preset).step(actions)
    raw = np.array(
        [[info[f"reward_{name}"] for name in TERMS] for info in terms(*cars, laps=1).step(actions)[4].values()]
    )
    weighted = np.array([[info[f"reward_{name}"] for name in TERMS] for info in infos.values()])
    assert raw.any(axis=0).all()
    assert weighted == pytest.approx(raw * (*weights, 0, 0, 0))  # no preset weighs the last three
    assert list(rewards.values()) == pytest.approx(weighted.sum(axis=1))


@pytest.mark.parametrize(("track", "preset"), [("coast", "seaside"), ("lakeside", "maggiore"), ("endurance", "sarthe")])
def test_the_default_reward_is_the_tracks_preset(track, preset):
    def rewards(reward):
        env = gt_race_env.parallel_env(num_cars=4, track=track, start="rolling", reward=reward)
        env.reset(seed=0)
        return [env.step({car: (0.2 * (-1) ** index, 1) for index, car in enumerate(env.agents)})[1] for _ in range(60)]

    assert rewards(None) == rewards(preset) != rewards("progress")


def test_a_table_can_change_a_preset():
    def terms_paid(reward):
        env = gt_race_env.vector_env(2, track=["club", "endurance"], reward=reward)
        env.reset(seed=0)
        infos = env.step(np.tile([0.5, 1.0], (2, 1)))[4]
        return infos["reward_progress"], infos["reward_tyre_slip"]

    progress, slip = terms_paid({"progress": 1.0, "tyre_slip": 1.0})
    assert progress.all() and slip.all()
    np.testing.assert_allclose(terms_paid({"preset": "seaside", "progress": 3}), [3 * progress, 0.25 * slip])
    # Only the first circuit's own preset has a weight for tyre slip.
    np.testing.assert_allclose(terms_paid({"preset": "track", "progress": 0}), [[0, 0], [0.25, 0] * slip])


def test_crossing_the_line_and_coming_back_sums_to_zero_progress():
    env = terms({"s": -10, "speed": 8, "offset": -20}, track=stadium(half_width=40.0, wall=45.0), recovery=False)
    infos = hold(env, 30, (0, 0.06))
    assert infos[-1][0]["progress"] > 5
    while infos[-1][0]["progress"] > -10:
        infos += hold(env, 1, (1 if abs(env.telemetry()["heading"][0]) < 2.9 else 0, 0.06))
    assert total(infos, 0, "progress") == pytest.approx(infos[-1][0]["progress"] + 10)
    assert total(infos, 0, "progress") <= 0 and total(infos, 0, "lap") == 0


def test_weaving_earns_only_the_ground_that_it_covers():
    env = terms({"s": 100, "speed": 30}, {"s": 1000, "speed": 30})
    infos = []
    for step in range(100):
        infos += hold(env, 1, (steer_to(env, 0, 5 * math.sin(step / 5), gain=2), 0.2), (0, 0.2))
    assert total(infos, 0, "progress") == pytest.approx(infos[-1][0]["progress"] - 100)
    assert total(infos, 0, "progress") < total(infos, 1, "progress")


@pytest.mark.parametrize("recovery", [True, False])
def test_spinning_parking_and_wrong_way_driving_score_below_a_slow_lap(recovery):
    def score(driver, heading=0.0):
        env = gt_race_env.parallel_env(num_cars=1, track="club", laps=None, max_cycles=900, recovery=recovery)
        env.reset(options={"cars": [{"s": 0, "heading": heading}]})
        return sum(env.step(driver(env))[1]["car_0"] for _ in range(900))

    slow_lap = score(lambda env: env.builtin_actions(0.4))
    assert slow_lap > 1000
    assert score(lambda env: {"car_0": (1, 0.5)}) < 0.1 * slow_lap
    assert score(lambda env: {"car_0": (0, -1)}) == pytest.approx(0, abs=0.01)
    assert score(lambda env: {"car_0": (0, 0.3)}, heading=math.pi) < 0.1 * slow_lap


def returns_of(env, actions):
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        for car, reward in env.step(env.builtin_actions() | actions)[1].items():
            totals[car] += reward
    return list(totals.values())


@pytest.mark.parametrize(
    ("reward", "expected"), [({"finish": 1}, [0, 1]), ("sparse", [1, 2]), ({"classification": 1}, [-1, 1])]
)
def test_a_car_that_leads_to_the_flag_but_is_classified_second_is_paid_as_second(reward, expected):
    end = stadium().length
    cars = [{"s": end - 60, "speed": 30, "offset": 10, "heading": 0.2}, {"s": end - 75, "speed": 28}]
    env = scene(*cars, laps=1, reward=reward)
    assert returns_of(env, {"car_0": (0.3, 1)}) == expected
    first, second = env.results()
    assert first["name"] == "car_1" and first["race_time"] > second["race_time"]


def test_the_classification_is_paid_at_a_time_limit_too():
    cars = [{"s": 100, "speed": 20}, {"s": 300, "speed": 20, "offset": 10}, {"s": 290, "speed": 20}]
    env = scene(*cars, max_cycles=20, reward={"classification": 1})
    assert returns_of(env, dict.fromkeys(env.agents, (0, 0.3))) == [-1, 0, 1]
    assert [result["name"] for result in env.results()] == ["car_2", "car_1", "car_0"]


def test_the_penalty_term_adds_up_to_the_penalty():
    env = scene({"s": 100, "speed": 30}, {"s": 106, "speed": 25}, max_cycles=100, reward={"penalty": 2})
    assert returns_of(env, {"car_0": (0, 0.3)}) == pytest.approx(-2 * env.telemetry()["penalty"])
    assert env.telemetry()["penalty"][0] >= 5
