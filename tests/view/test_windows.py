"""The live windows, on a virtual screen, and `gt-race race` as a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageColor, ImageGrab
from proving_ground import hold, scene
from waiting import PATIENCE, until

from gt_race_env.view.drawing.livery import LIVERIES
from gt_race_env.view.drawing.scenery import ASPHALT
from gt_race_env.view.recording import load_recording

LONG = 50  # laps: in real time, they outlast PATIENCE


@contextlib.contextmanager
def python(code, *words):
    with subprocess.Popen([sys.executable, "-c", code, *map(str, words)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def racing(*words, prelude=""):
    code = f"{prelude}\nfrom gt_race_env.cli.main import main; main()"
    return python(code, "race", "--track", "club", "--json", *words)


def share_of_screen(colour, tolerance=0):
    screen = np.array(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]), int)[::3, ::3]
    return (np.abs(screen - ImageColor.getrgb(colour)).max(axis=-1) <= tolerance).mean()


def keys(words):
    subprocess.run(["xdotool", "mousemove", "500", "400", *words.split()], check=True)


def test_human_mode_shows_the_race_and_goes_on_when_the_window_is_closed(screen):
    code = f"""import gt_race_env
env = gt_race_env.parallel_env(num_cars=2, track="club", laps={LONG}, render_mode="human")
env.reset(seed=0)
while env.agents:
    env.step(env.builtin_actions())
    assert env.render() is None
env.close()"""
    with python(code) as process:
        until(lambda: share_of_screen(ASPHALT) > 0.05, process)
        until(lambda: share_of_screen(LIVERIES[1]) > 0, process)
        keys("key q")
        assert process.wait(PATIENCE) == 0


def test_the_keyboard_drives_car_0(screen, tmp_path):
    path, prompt_writes = (
        tmp_path / "a.gtr",
        "from gt_race_env.view.recording import recorder; recorder.BLOCK_STEPS = 4",
    )

    def so_far():
        with contextlib.suppress(ValueError):  # until the first write is whole
            return load_recording(path).frames[:, 0]
        return []

    with racing("--drive", "--cars", 3, "--laps", LONG, "--record", path, prelude=prompt_writes) as process:
        until(lambda: share_of_screen(ASPHALT) > 0.02, process)
        assert not path.exists()  # the race waits for the throttle
        keys("keydown Left keydown Up")
        until(lambda: len(so_far()) > 30, process)
        keys("keyup Left keyup Up keydown Down")
        until(lambda: so_far()[["steering", "throttle", "brake"]][-1].tolist() == (0, 0, 1), process)
        keys("keyup Down key q")
        report = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert not report["complete"] and "you" in [result["driver"] for result in report["results"]]
    own = so_far()
    assert (own["throttle"][3], own["brake"][3]) == (1, 0)
    assert own["steering"].min() == 0 < own["steering"][3] < own["steering"][30]
    assert own["yaw"][30] > own["yaw"][0]


def test_the_3d_view_shows_the_road_under_the_sky_and_keeps_out_of_the_json(screen, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # which would unbuffer C's output too
    with racing("--view", "3d", "--cars", 2, "--laps", LONG) as process:
        # The camera is still settling, and the window half drawn, when the road first shows.
        until(lambda: min(share_of_screen(ASPHALT, 12), share_of_screen("#9ec7ed", 3)) > 0.15, process)
        until(lambda: share_of_screen(LIVERIES[0], 40) > 0.002, process)
        until(lambda: keys("key q") or process.poll() is not None)  # this window takes keys on a thread of its own
        assert len(json.loads(process.communicate(timeout=PATIENCE)[0])["results"]) == 2
        assert process.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_race_keeps_what_was_recorded(ending, tmp_path):
    path = tmp_path / "a.gtr"
    with racing("--cars", 8, "--laps", 10_000, "--record", path) as process:
        until(lambda: path.exists() and path.stat().st_size > 100_000, process)
        process.send_signal(ending)
        output = process.communicate(timeout=PATIENCE)[0]
    recording = load_recording(path)
    assert recording.times[-1] > 10 and recording.results is None
    if ending != signal.SIGKILL:
        assert process.returncode == 130
        leader = max(result["progress"] for result in json.loads(output)["results"])
        assert recording.frames["progress"][-1].max() == pytest.approx(leader, abs=10)  # to within a step


def test_without_a_display_human_mode_says_what_to_use_instead(no_display, caplog):
    hold(scene({"s": 100.0}, render_mode="human"), 2)
    (message,) = [message for message in caplog.messages if "display" in message]
    assert "rgb_array" in message and "gt-race replay" in message


@pytest.mark.parametrize("words", ["--drive", "--view 3d"])
def test_without_a_display_race_stops_and_keeps_the_old_recording(words, no_display, run, tmp_path):
    (tmp_path / "a.gtr").write_text("precious")
    with pytest.raises(OSError, match="gt-race replay"):
        run("race", "--track", "club", "--record", "a.gtr", "--force", *words.split())
    assert (tmp_path / "a.gtr").read_text() == "precious"
