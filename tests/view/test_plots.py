import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from proving_ground import hold, scene

import gt_race_env
from gt_race_env.view.export import save_csv
from gt_race_env.view.laps import choose_laps, first_arrival, laps_to_compare, time_lost
from gt_race_env.view.plots import COLOURS, lap_chart, lap_colours, save_plots
from gt_race_env.view.recording import load_recording


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_car_that_rolls_back_arrives_when_it_first_gets_there():
    arrivals = first_arrival(np.arange(5.0), np.array([0.0, 10, 4, 4, 16]), np.array([-1.0, 5, 13, 17]))
    assert arrivals == pytest.approx([np.nan, 0.5, 3.75, np.nan], nan_ok=True)


def test_time_lost_grows_from_nothing_to_the_difference_in_lap_time(raced):
    quick, slow = choose_laps({"race": raced["recording"]}, ["car_0", "car_1"], ["2"])
    difference = raced["results"]["car_1"]["lap_times"][1] - raced["results"]["car_0"]["lap_times"][1]
    lost = time_lost(slow, quick, np.array([0, raced["recording"].meeting.track.length - 0.01]))
    assert lost == pytest.approx([0, difference], abs=0.003)
    assert difference > 1


def test_laps_begun_part_of_the_way_round_are_compared_from_where_both_are_seen(staged):
    slow, quick = choose_laps({"staged": staged}, ["0", "1"], ["all"])
    lost = time_lost(slow, quick, np.array([0.0, 200.5, 220.5]))
    assert lost == pytest.approx([np.nan, 0, 20 / 20 - 20 / 34], abs=0.04, nan_ok=True)


def test_the_lap_chart_follows_a_pass(staged):
    (_, passed), (marks, passer), *_ = lap_chart(staged)
    assert (passed[0], passed[-1], passer[0], passer[-1]) == (3, 4, 4, 3)
    assert 250 < marks[passer == 3][0] * staged.meeting.track.length < 280  # they are level at about 256 m


def test_the_lap_chart_ends_in_the_finishing_order(raced):
    ends = [(marks[0], marks[-1], places[-1]) for marks, places in lap_chart(raced["recording"])]
    assert ends[:2] == [(0, 2, 1), (0, 2, 2)]
    assert ends[2][1] == 2  # the bot is recorded to the flag


def test_what_is_compared_when_nothing_is_said(raced):
    def chosen(sources, *cars):
        laps = laps_to_compare(dict.fromkeys(sources, raced["recording"]), cars, [])
        return [(lap.source, lap.car, lap.number) for lap in laps]

    assert chosen("a") == [("a", 0, 2), ("a", 1, 2)]
    assert chosen("a", "car_1") == [("a", 1, 2), ("a", 1, 1)]
    assert chosen("ab") == [("a", 0, 2), ("b", 0, 2)]


def test_plot_writes_a_sheet_with_every_panel(run, raced):
    report = json.loads(run("plot", raced["path"], "--out", "a.svg", "--from", 100, "--to", 900, "--json"))
    assert [lap["lap_time"] for lap in report["laps"]] == [raced["results"][f"car_{n}"]["best_lap"] for n in (0, 1)]
    ElementTree.parse("a.svg")
    for title in ("Speed", "Time lost", "Throttle", "Brake", "Steering", "Driven line", "g-g", "Lap chart"):
        assert title in Path("a.svg").read_text()


def test_unfinished_laps_and_awkward_names_are_plotted(staged, tmp_path):
    named = staged.with_drivers({"car_2": r"_$\nonsense$"})
    save_plots(choose_laps({"a": named}, ["2", "3"], ["best"]), tmp_path / "a.svg")
    assert r"#2 _$\nonsense$, lap 1, unfinished" in (tmp_path / "a.svg").read_text()


def test_a_respawn_over_the_line_loses_no_step_and_shifts_no_lap_time(tmp_path):
    options = {"num_cars": 2, "track": "club", "laps": None, "max_cycles": 470, "teams": ["red", "blue"]}
    env = gt_race_env.parallel_env(respawn=True, terminate_on="off_course", record=tmp_path / "a.gtr", **options)
    env.reset(seed=0, options={"cars": [{"s": 1300, "heading": 1.2}, {"s": 1530, "speed": 40}]})
    while env.agents:
        crashing = env.telemetry()["laps"][0] == 0
        env.step(env.builtin_actions() | ({"car_0": (0, 1)} if crashing else {}))
    laps = choose_laps({"a": load_recording(tmp_path / "a.gtr")}, [], ["all"])
    times = {car["team"]: car["lap_times"] for car in env.results()}
    assert [lap.number for lap in laps] == [1, 2, 3] * 2
    assert [lap.seconds for lap in laps] == [None, *times["red"], None, *times["blue"], None]
    save_csv(laps, tmp_path / "a.csv")
    assert len(rows_of(tmp_path / "a.csv")) == 2 * 471
    assert lap_colours(laps[:2] + laps[3:4]) == [COLOURS["red"], COLOURS["green"], COLOURS["blue"]]


def test_the_csv_has_every_step_and_all_the_reward(run, raced):
    run("plot", raced["path"], "--csv", "a.csv")
    rows, infos = rows_of("a.csv"), [step["car_0"] for step in raced["infos"] if "car_0" in step]
    own = [row for row in rows if row["car"] == "car_0"]
    assert [float(row["time"]) for row in own] == pytest.approx(0.1 * np.arange(len(infos) + 1))
    assert [float(row["progress"]) for row in own[1:]] == pytest.approx([info["progress"] for info in infos], abs=0.01)
    for name in ("reward_progress", "reward_tyre_slip"):
        assert sum(float(row[name]) for row in own) == pytest.approx(sum(info[name] for info in infos), rel=1e-5)
    assert (own[-1]["status"], own[-1]["lap"], own[-1]["track"]) == ("finished", "2", "</script><b>")
    assert (rows[-1]["car"], rows[-1]["reward_progress"]) == ("bot_0", "")
    with pytest.raises(ValueError, match="--force"):
        run("plot", raced["path"], "--csv", "a.csv")


def test_names_stay_text_in_a_spreadsheet(staged, tmp_path):
    names = {"car_0": "=1+1", "car_1": ' @a,"b"\n%s', "car_2": "</script><b>", "car_3": "-é"}
    save_csv(choose_laps({"+x.gtr": staged.with_drivers(names)}, [], ["all"]), tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [row["driver"] for row in rows[::61]] == ["'=1+1", '\' @a,"b"\n%s', "</script><b>", "'-é"]
    assert rows[0]["file"] == "'+x.gtr"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--lap 3", "holds laps 1 to 2"),
        ("--lap first", "'best' or 'all'"),
        ("--from 9000", "The lap is"),
        ("--out a.txt", ".png or .svg or .pdf"),
        ("other.gtr", "different circuits"),
        ("missing.gtr", "no recording at"),
    ],
)
def test_plot_names_a_mistake(words, message, run, raced):
    hold(scene({"s": 100.0}, record="other.gtr"), 1)
    with pytest.raises(ValueError, match=message):
        run("plot", raced["path"], *words.split())
