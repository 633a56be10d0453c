"""rgb_array, videos and stills."""

import subprocess

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageColor
from proving_ground import hold, scene

from gt_race_env.view.drawing import scenery
from gt_race_env.view.drawing.dashboard import BRAKE, THROTTLE
from gt_race_env.view.drawing.livery import LIVERIES, liveries_of
from gt_race_env.view.drawing.picture import Painter
from gt_race_env.view.drawing.raster import Canvas
from gt_race_env.view.recording import load_recording
from gt_race_env.view.recording.frames import Entrant, shortened

METRE = 480 / 58  # pixels


def count(picture, colour):
    return (np.asarray(picture) == ImageColor.getrgb(colour)).all(axis=-1).sum()


def test_a_polygon_covers_its_area_even_across_the_edge():
    canvas = Canvas(40, 30, "black")
    canvas.fill(np.array([[-10 + 5.25j, 20.5 + 5.25j, -10 + 20.5j]]), "white")
    assert canvas.image[..., 0].sum() / 255 == pytest.approx(20.5 * 10.25 / 2, rel=0.01)


def test_the_road_and_the_cars_are_where_they_were_placed():
    env = scene({"s": 500, "offset": 2, "speed": 30}, {"s": 520, "offset": -4, "speed": 30}, render_mode="rgb_array")
    picture = env.render()
    assert (picture.shape, picture.dtype) == ((480, 640, 3), np.uint8)

    def around(ahead, left):
        row, column = round(480 - (18 + ahead) * METRE), round(320 - left * METRE)
        return picture[row - 3 : row + 4, column - 3 : column + 4]

    assert count(around(1.4, -0.4), LIVERIES[0]) and count(around(21.4, -6.4), LIVERIES[1])
    assert count(around(0, 5), scenery.ASPHALT) == count(around(0, -9), scenery.ASPHALT) == 49
    assert count(around(0, 7), scenery.ASPHALT) == count(around(0, -11), scenery.ASPHALT) == 0
    assert count(around(0, 10.4), scenery.WALL) + count(around(0, 10.4), scenery.WALL_PANEL) > 20


RED, BLUE, YELLOW, GREEN = LIVERIES[:4]


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        ([None, None], [RED, BLUE]),
        (["car", "car"], [RED, BLUE]),
        (["green", "green"], [GREEN, GREEN]),
        ([7, 3, 7], [RED, BLUE, RED]),
        (["hundred", "Team Blue", "red", "red_2"], [YELLOW, BLUE, RED, GREEN]),
    ],
)
def test_a_team_has_one_colour_which_is_its_own_if_it_names_one(teams, expected):
    assert liveries_of([Entrant("", "", "gt3", 4.6, 2.0, 0.4, team) for team in teams]) == expected


def test_team_mates_are_drawn_alike_on_the_road_and_in_the_standings():
    picture = scene({"s": 500}, {"s": 520}, teams=["green", "green"], render_mode="rgb_array").render()
    assert count(picture[:, :100], GREEN) > 200 and count(picture[:240, 280:360], GREEN) > 100
    assert count(picture, RED) == count(picture, BLUE) == 0


def test_the_pedals_show_and_each_picture_is_the_callers_own():
    env, pictures = scene({"s": 500, "speed": 30}, render_mode="rgb_array"), []
    for pedal in (1, 0.5, -1):
        hold(env, 3, (0, pedal))
        pictures.append(env.render())
    full, half, none = (count(picture, THROTTLE) for picture in pictures)
    assert (half, none) == (pytest.approx(full / 2, rel=0.05), 0)
    assert count(pictures[2], BRAKE) == full > 300


def test_a_recording_is_drawn_as_the_env_drew_it(tmp_path):
    env = scene({"s": 500, "speed": 30}, {"s": 510, "speed": 30}, render_mode="rgb_array", record=tmp_path / "a.gtr")
    hold(env, 10)
    recording = load_recording(env.recordings()[0])
    assert np.abs(Painter(recording.meeting).draw(recording.moment(1.0), 0) - env.render().astype(int)).mean() < 1


def test_a_car_that_retires_in_a_contact_is_drawn_in_it_and_then_fades(wrecked):
    recording, results = wrecked
    crash, painter = results[-1]["race_time"], Painter(recording.meeting)
    hit, after = (painter.draw(recording.moment(crash + delay), 1)[200:, 200:440] for delay in (0.01, 0.11))
    assert count(hit, LIVERIES[0]) > 100 and count(after, LIVERIES[0]) == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pace  0.995", "pace 0.995"),
        ("qrsac-generalist", "qrsac…"),
        ("my own long name", "my own long…"),
        ("x" * 99, "x" * 11 + "…"),
    ],
)
def test_a_name_is_shortened_between_words(name, expected):
    assert shortened(name, lambda text: len(text) <= 12) == expected


def test_videos_and_stills_show_the_chosen_car_and_part(run, raced, tmp_path):
    part = (raced["path"], "--car", "car_1", "--from", 20, "--to", 22, "--size", "320x240")
    run("replay", *part, "--video", "a b.mp4", "--speed", 2)
    run("replay", *part, "--video", "a.gif", "--stills", "a.png")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b.mp4", "a.gif", "a.png"]
    painter = Painter(raced["recording"].meeting, (320, 240))
    first, halfway, last = (painter.draw(raced["recording"].moment(time), 1).astype(int) for time in (20, 21, 22))

    # Not imageio_ffmpeg.read_frames, which gives up on a slow start.
    decode = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-i", "a b.mp4", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    video = subprocess.run(decode, capture_output=True, check=True)
    frames = np.frombuffer(video.stdout, np.uint8).reshape(30, 240, 320, 3)
    assert b" 320x240" in video.stderr and b" 30 fps" in video.stderr
    assert np.abs(frames[15] - halfway).mean() < 6
    with Image.open("a.gif") as gif:
        gif.seek(20)
        assert (gif.n_frames, gif.info["duration"]) == (40, 50)
        assert np.abs(np.array(gif.convert("RGB")) - halfway).mean() < 6
    with Image.open("a.png") as stills:
        assert (np.array(stills)[:240, :320] == first).all() and (np.array(stills)[-240:, -320:] == last).all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--video a.avi", ".mp4 or .gif"),
        ("--video a.mp4 --from 500", "runs from 0 to"),
        ("--video a.mp4 --size 641x480", "must be even"),
        ("--video a.mp4 --size big", "such as 1280x720"),
        ("--video a.mp4 --speed 0", "speed must be a number"),
        ("--video a.gif", "lasts at most 52 s"),
        ("--out race.gtr", ".html"),
        ("--car 7", "'car_0', 'car_1', 'bot_0'"),
        ("--from 3", "need --video"),
    ],
)
def test_replay_names_a_mistake_and_writes_nothing(words, message, run, raced, tmp_path):
    with pytest.raises(ValueError, match=message):
        run("replay", raced["path"], *words.split())
    assert not list(tmp_path.iterdir())
