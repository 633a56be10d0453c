import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gt_race_env.track import survey
from gt_race_env.track.formats.native import native_text
from gt_race_env.track.loading import load_source, load_track
from gt_race_env.track.racing_line import racing_line

SAMPLES = Path(__file__).parent / "samples"
STADIUM_LENGTH = 600 + 100 * np.pi
SQUARE = """version = 1
waypoints = [
    { x = 0, y = 0 },
    { x = 200, y = 0, radius = 50, name = "First", bank = 10, width = 16, right_runoff = 20 },
    { x = 200, y = 400, radius = 50 },
    { x = -200, y = 400, radius = 50, name = "Third" },
    { x = -200, y = 0, radius = 50 },
]
"""


def each_line(change):
    return lambda text: "\n".join(change(line) for line in text.splitlines())


SAVED_AS = {
    "commented header": lambda text: "# " + text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "capitals and units": lambda text: text.replace("_m", " (m)").upper(),
    "title and empty rows": lambda text: "Circuit survey, 2024, 3\n\n" + text.replace("\n", "\n,,,\n\n"),
    "title in Latin-1": lambda text: f"Nürburg\n{text}".encode("latin-1"),
    "a game's names": lambda text: text.replace("x_m,y_m", "pos_x,pos_y"),
    "a car's position too": lambda text: text.replace("\n", ",1,2\n").replace(",1,2", ",pos_x,pos_y", 1),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "reordered": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "other columns": each_line(lambda line: f'7,{line},"a, note",'),
    "row of units": lambda text: text.replace("_m", "").replace("\n", "\n[m],[m],[m],[m]\n", 1),
    "comments": lambda text: text.replace("7.000000\n", "7.000000 # a, b\n# c, d, e, f, g\n"),
    "no header": lambda text: text.partition("\n")[2],
    "last point repeats the first": lambda text: text + text.splitlines()[1],
    "runs on past the start": lambda text: text + "\n".join(text.splitlines()[1:9]),
    "every point twice": lambda text: (
        text.partition("\n")[0] + "\n" + each_line(lambda line: f"{line}\n{line}")(text.partition("\n")[2])
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form, stadium, table, write):
    text = table(stadium(), w_tr_right_m=5.5, w_tr_left_m=7.0)
    clean, saved = load_track(write(text)), load_track(write(SAVED_AS[form](text)))
    assert saved.digest == clean.digest
    assert (saved.stations["right_width"][0], saved.stations["left_width"][0]) == pytest.approx((5.5, 7.0))


def test_width_scale_and_units(stadium, table, write):
    def size(text, **options):
        track = load_track(write(text), **options)
        return track.length, track.stations["left_width"][0] + track.stations["right_width"][0]

    model = stadium() / 10
    assert size(table(model), scale=10) == pytest.approx((STADIUM_LENGTH, 12), rel=1e-3)
    assert size(table(model, width=1.5), scale=10) == pytest.approx((STADIUM_LENGTH, 15), rel=1e-3)
    assert size(table(model, width=1.5), scale=10, width=9) == pytest.approx((STADIUM_LENGTH, 9), rel=1e-3)
    feet = table(stadium() / 0.3048, width_m=40).replace("_m", "_ft")
    assert size(feet) == pytest.approx((STADIUM_LENGTH, 12.192), rel=1e-3)
    assert load_track("Club", scale=2).length == pytest.approx(2 * load_track("club").length, rel=0.005)


@pytest.mark.parametrize("names", [("left", "right"), ("right", "left")])
def test_edges_give_width_height_and_banking(names, table, write):
    outward = np.exp(2j * np.pi * np.arange(200) / 200)
    inner, outer = (f"{name}_bound_" for name in names)
    text = table(
        95 * outward,
        **{f"{inner}z": 2, f"{outer}x": 105 * outward.real, f"{outer}y": 105 * outward.imag, f"{outer}z": 4},
    )
    stations = load_track(write(text.replace("x_m", f"{inner}x").replace("y_m", f"{inner}y"))).stations
    assert stations[["z", "bank", "left_width", "curvature"]][9].tolist() == pytest.approx((3, -0.2, 5, 0.01), rel=1e-3)


def test_hills_and_banking_are_the_right_way_up(track_of):
    angle = 2 * np.pi * np.arange(400) / 400
    stations = track_of(300 * np.exp(1j * angle), elevation=30 * np.sin(angle), banking_rad=-0.3).stations
    assert stations[["slope", "bank"]][0].tolist() == pytest.approx((0.1, -np.tan(0.3)), rel=1e-3)
    assert stations[["z", "slope_rate"]][len(stations) // 4].tolist() == pytest.approx((30, -30 / 300**2), rel=1e-2)


def test_degrees_are_projected(stadium, table, write):
    # At 60° north a degree spans 55,800 m eastward and 111,412 m northward.
    degrees = 10 + stadium().real / 55_800 + 1j * (60 + stadium().imag / 111_412)
    line = [[point.real, point.imag, 300] for point in degrees]
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "LineString", "coordinates": points}}
        for name, points in (("Pit lane", line[:9]), ("Ring", [*line, line[0]]))
    ]
    track = load_track(write(json.dumps({"type": "FeatureCollection", "features": features}), "ring.geojson"))
    assert (track.name, track.stations["z"][5]) == ("Ring", pytest.approx(300))
    assert track.length == pytest.approx(STADIUM_LENGTH, rel=1e-3)
    assert track.stations["tangent_x"][0] == pytest.approx(1)
    text = table(degrees).replace("x_m,y_m", "Lon,Lat")
    assert load_track(write(text)).length == pytest.approx(STADIUM_LENGTH, rel=1e-3)
    with pytest.raises(ValueError, match=r"looks like degrees.*longitude"):
        load_track(write(table(degrees)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda points, table: table(points[:120]), "path is open.*closed loop"),
        (lambda points, table: table(np.arange(100) * 5 + 0j), "path is open"),
        (lambda points, table: table(np.tile(points, 3)), "go round 3.0 times"),
        (lambda points, table: table(np.where(np.arange(len(points)) == 9, 900j, points)), "stray point"),
        (lambda points, table: table(np.random.default_rng(0).permutation(points)), "driving order"),
        (lambda points, table: table(points[:3]), "at least 4 different points"),
        (lambda points, table: table(points, width=2.2), "too narrow for a car.*scale=10, width=12"),
        (lambda points, table: table(points / 8), "too tight.*scale=10"),
        (lambda points, table: table(points / 100), "limits are 100 m and 250 km.*scale"),
        (lambda points, table: table(points * 1000), "limits are 100 m and 250 km.*scale"),
        (lambda points, table: table(points, z=np.where(np.arange(len(points)) == 9, np.nan, 0)), "Line 11.*NaN"),
        (lambda points, table: table(points) + "1,oops\n", "Line 185.*oops"),
        (lambda points, table: table(points) + "#DIV/0!,1\n", "Line 185.*DIV"),
        (lambda points, table: table(points).replace(".", ","), "Line 2 has more values"),
        (lambda points, table: table(points, z=2 * points.real), "gradient reaches"),
        (lambda points, table: table(points, width=-8), "must be from 0 to 100"),
        (lambda points, table: table(points, banking=0.1), "banking_deg or banking_rad"),
        (lambda points, table: table(points, banking_rad=12), "from -45 to 45"),
        (lambda points, table: table(points, half_width=5), "'half_width' is not understood"),
        (lambda points, table: table(points, left_width=5), "Give both"),
        (lambda points, table: table(points, x=5), "both give x"),
        (lambda points, table: table(points, z=5).partition("\n")[2], "No header"),
        (lambda points, table: table(points).encode("utf-16"), "UTF-8"),
        (lambda points, table: "x,y\n", "no points"),
        (lambda points, table: "", "No header"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(make, message, stadium, table, write):
    with pytest.raises(ValueError, match=rf"circuit\.csv: .*{message}"):
        load_track(write(make(stadium(), table)))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (SQUARE.replace("version = 1", "version = 3\nnovelty = 1"), "a.toml", "version 3.*Upgrade"),
        (SQUARE.replace("version = 1", ""), "a.toml", "version"),
        (SQUARE.replace("radius = 50, name", "raduis = 50, name"), "a.toml", "unknown field `raduis`"),
        (SQUARE.replace("x = 200", "x = nan"), "a.toml", r"waypoints\[1\].x"),
        (SQUARE.replace("400, radius = 50 }", "400 }"), "a.toml", "turns 90° at waypoint 3.*radius"),
        (SQUARE.replace("400, radius = 50 }", "400, radius = 380 }"), "a.toml", r"\(First\).*overlap by 30"),
        (SQUARE.replace("},\n]", "}, { x = 0, y = 0 }]"), "a.toml", "repeats"),
        ("version = 1", "a.toml", "either waypoints or a centre_line"),
        ("{", "a.geojson", "not valid GeoJSON"),
        ('{"type": "Point", "coordinates": [1, 2]}', "a.geojson", "0 lines"),
        ('{"type": "LineString", "coordinates": [[5e5, 5e6], [6e5, 5e6]]}', "a.json", "WGS 84"),
        (f'name = "Nürburg"\n{SQUARE}'.encode("latin-1"), "a.toml", "not UTF-8"),
        ('{"type": "Feature", "properties": {"name": "Nürburg"}}'.encode("latin-1"), "a.json", "not UTF-8"),
        ("", "a.xlsx", r"\.csv"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, name, message, write):
    with pytest.raises(ValueError, match=message):
        load_track(write(text, name))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lakesid", {}, "club, coast, endurance, lakeside, oval"),
        ("generated:-1", {}, "whole number"),
        ("realistic:", {}, 'whole number from 0 up, as in "realistic:7"'),
        (7, {}, "A track is a name"),
        ("club", {"width": 2}, "width must be"),
        ("club", {"scale": float("nan")}, "scale must be"),
        ("club", {"length": 5.8}, "length must be in metres"),
        ("club", {"length": 5800, "scale": 10}, "only one"),
        ("club", {"other_edge": "oval"}, "no such file"),
    ],
)
def test_a_bad_request_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        load_track(name, **options)


def test_too_many_points_are_refused(monkeypatch, stadium, track_of):
    monkeypatch.setattr(survey, "MOST_POINTS", 100)
    with pytest.raises(ValueError, match="more than 100 points"):
        track_of(stadium())


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=1, max_size=12), st.sampled_from([0.1, 3, 60])
)
def test_any_points_give_a_sound_track_or_a_refusal(track_of, assert_sound, cells, pitch):
    try:
        track = track_of(pitch * np.array([complex(*cell) for cell in cells]))
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert_sound(track)
        assert np.isfinite(racing_line(track, 1.2)).all()


def test_waypoints_give_the_road_they_describe(write):
    track = load_track(write(SQUARE, "square.toml"))
    assert track.name == "square"
    assert track.length == pytest.approx(4 * 300 + 100 * np.pi, rel=0.002)
    assert [corner.name for corner in track.corners] == ["First", "Turn 2", "Third", "Turn 4"]
    apex = track.stations[round(track.corners[0].apex / track.spacing)]
    expected = (1 / 50, -np.tan(np.radians(10)), 8, 28)
    assert apex[["curvature", "bank", "left_width", "right_wall"]].tolist() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("name", ["lakeside", "generated:5", "realistic:5", SAMPLES / "surveyed-v1.toml"])
def test_our_format_gives_the_same_track_back(name, write):
    track, copy = load_track(name), load_track(write(native_text(load_source(name)), "copy.toml"))
    assert (copy.name, copy.digest, copy.corners) == (track.name, track.digest, track.corners)


def test_files_of_version_1_open():
    surveyed = load_track(SAMPLES / "surveyed-v1.toml")
    assert surveyed.length == pytest.approx(STADIUM_LENGTH, rel=0.002)
    assert [corner.name for corner in surveyed.corners] == ["Turn 1", "West"]
    assert surveyed.stations["bank"][0] == pytest.approx(-np.tan(np.radians(3)))
    assert load_track(SAMPLES / "designed-v1.toml").length == pytest.approx(4 * 300 + 100 * np.pi, rel=0.002)


@pytest.mark.parametrize(
    ("file", "length"),
    [
        ("tumftm/IMS.csv", 4022),
        ("tumftm/Monza.csv", 5790),
        ("tumftm/Norisring.csv", 2296),
        ("tumftm/Spa.csv", 7000),
        ("tumftm/Spielberg.csv", 4315),
        ("tumftm/Suzuka.csv", 5803),
        ("tumrt/LVMS_2d_centerline_banking.csv", 2472),
        ("tumrt/mount_panorama_bounds_3d.csv", 6250),
        ("f1tenth/Spielberg_centerline.csv", 3433),
        ("f1tenth/Spielberg_raceline.csv", 3381),
        ("geojson/it-1922.geojson", 5793),
        ("geojson/mc-1929.geojson", 3337),
        ("assetto/ks_laguna_seca.csv", 3602),
        ("assetto/ks_laguna_seca-racing_line.csv", 3560),
        ("assetto/monaco.csv", 3337),
        ("cones/track_1_center_line.csv", 295),
        ("kml/imola_left.kml", 4909),
        ("made/spa_logged_lap.csv", 7000),
    ],
)
def test_public_circuits_load_at_their_length(file, length, public_tracks, assert_sound):
    model = file.startswith("f1tenth")
    track = load_track(public_tracks / file, **({"scale": 10, "width": 12} if model else {}))
    assert track.length == pytest.approx(length, rel=0.01)
    assert_sound(track)
    if model:
        with pytest.raises(ValueError, match="scale=10, width=12"):
            load_track(public_tracks / file)


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("cones/track_1_cones.csv", {"scale": 10, "width": 12}, "one edge and then the other"),
        ("made/monza_decimetres.csv", {}, r"scale=0\.1 "),
        ("made/monza_without_chicane.csv", {}, "path is open"),
    ],
)
def test_public_files_that_are_no_lap_as_they_stand_are_refused(file, options, message, public_tracks):
    with pytest.raises(ValueError, match=message):
        load_track(public_tracks / file, **options)


def test_imola_is_read_from_its_two_edges(public_tracks):
    track = load_track(public_tracks / "kml/imola_left.kml", other_edge=public_tracks / "kml/imola_right.kml")
    assert (track.name, track.direction, track.length) == ("imola", "anticlockwise", pytest.approx(4909, rel=0.002))


def test_real_hills_and_banking_are_the_right_way_up(public_tracks):
    mountain = load_track(public_tracks / "tumrt/mount_panorama_bounds_3d.csv").stations["z"]
    assert mountain.max() - mountain[0] == pytest.approx(170, abs=10)
    speedway = load_track(public_tracks / "tumrt/LVMS_2d_centerline_banking.csv").stations
    assert speedway["curvature"].mean() > 0
    assert np.degrees(np.arctan(speedway["bank"].min())) == pytest.approx(-20, abs=0.5)
