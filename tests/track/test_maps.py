"""Circuits drawn on a map: KML, KMZ and GeoJSON."""

import io
import json
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from gt_race_env import RaceError, load_track
from gt_race_env.cli.main import app
from gt_race_env.track import formats

STADIUM_LENGTH = 600 + 100 * np.pi


def positions(points, z=0.0):
    """At 60° north a degree spans 55,800 m eastward and 111,412 m northward."""
    return np.column_stack(np.broadcast_arrays(10 + points.real / 55_800, 60 + points.imag / 111_412, z)).tolist()


def path(points, name="Ring", z=0.0, mode="clampToGround"):
    text = " ".join(",".join(map(str, position)) for position in positions(points, z))
    line = f"<LineString><altitudeMode>{mode}</altitudeMode><coordinates>\n\t{text} \n</coordinates></LineString>"
    return f"<Placemark><name>{name}</name>{line}</Placemark>"


def kml(*placemarks):
    top = '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="gx">'
    return f"{top}<Document><name>My Places</name><Folder>{''.join(placemarks)}</Folder></Document></kml>"


def zipped(text, name="doc.kml"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("files/icon.png", "")
        archive.writestr(name, text)
    return content.getvalue()


def recorded(points):
    fixes = "".join(f"<gx:coord>{x} {y} {z}</gx:coord>" for x, y, z in positions(points))
    return f"<Placemark><name>Ring</name><gx:Track>{fixes}</gx:Track></Placemark>"


PIN = "<Placemark><name>Start</name><Point><coordinates>10,60,0</coordinates></Point></Placemark>"
SAVED_AS = {
    "path.kml": lambda points: kml(path(points)),
    "zipped.KMZ": lambda points: zipped(kml(path(points))),
    "with a pin and a pit lane.kml": lambda points: kml(PIN, path(points[:20] + 15j, "Pits"), path(points)),
    "spaced.kml": lambda points: "\ufeff\r\n" + kml(path(points)).replace(",", ", "),
    "no namespace.kml": lambda points: path(points).join(("<kml>", "</kml>")),
    "recorded.kml": lambda points: kml(recorded(points)),
    "Ring.kml": lambda points: kml(path(points, "Untitled Path")),
    "above the ground.kml": lambda points: kml(path(points, z=points.real / 50, mode="relativeToGround")),
    "partly redrawn.kml": lambda points: kml(path(points, z=300 * (points.real > 0))),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_path_reads_the_same_however_it_was_saved(name, stadium, write):
    track = load_track(write(SAVED_AS[name](stadium()), name))
    assert (track.name, track.direction, np.ptp(track.stations["z"])) == ("Ring", "anticlockwise", 0)
    np.testing.assert_allclose(track.centre[[0, len(track.centre) // 2]], [0, 100j], atol=1.1)
    assert track.length == pytest.approx(STADIUM_LENGTH, rel=0.001)


@pytest.mark.parametrize("files", [1, 2])
def test_two_edges_give_width_height_and_banking(files, stadium, write, assert_sound):
    inner, outer = stadium(7, radius=46), np.roll(stadium(4, radius=54), 60)
    edges = path(inner, "Ring left", z=100), path(np.append(outer, outer[:4]), "Ring right", z=101)
    if files == 1:
        track = load_track(write(kml(*edges), "both.kml"))
    else:
        first, second = write(kml(edges[0]), "a.kml"), write(zipped(kml(edges[1])), "b.kmz")
        words = ["track", "import", first, "--other-edge", second, "--out", first.with_suffix(".toml")]
        assert "Direction: anticlockwise" in CliRunner().invoke(app, list(map(str, words))).stdout
        track = load_track(first.with_suffix(".toml"))
    assert_sound(track)
    assert (track.name, track.length) == ("Ring", pytest.approx(STADIUM_LENGTH, rel=0.002))
    assert track.centre[0] == pytest.approx(-4j, abs=1)
    for name, value in {"left_width": 4, "right_width": 4, "z": 100.5, "bank": -1 / 8}.items():
        np.testing.assert_allclose(track.stations[name], value, rtol=0.02)


def test_the_edges_of_a_figure_of_eight_keep_to_their_own_road(write):
    angle = np.linspace(0, 2 * np.pi, 500, endpoint=False) + 1
    centre = 400 * np.sin(angle) + 150j * np.sin(2 * angle)
    left = 5j * np.exp(1j * np.angle(400 * np.cos(angle) + 300j * np.cos(2 * angle)))
    track = load_track(write(kml(path(centre + left), path((centre - left)[::2])), "eight.kml"))
    assert track.direction == "figure of eight"
    np.testing.assert_allclose(track.stations["left_width"], 5, atol=0.15)


def ring(points):
    return positions(np.append(points, points[0]))


UNDIRECTED = {
    "polygon.json": lambda line: json.dumps({"type": "Polygon", "coordinates": [ring(line())]}),
    "multi.json": lambda line: json.dumps({"type": "MultiPolygon", "coordinates": [[ring(line())]]}),
    "hole.json": lambda line: json.dumps(
        {"type": "Polygon", "coordinates": [ring(line(radius=55)), ring(line(radius=45))[::-1]]}
    ),
    "polygon.kml": lambda line: (
        kml(path(line()))
        .replace("<LineString>", "<Polygon><outerBoundaryIs><LinearRing>")
        .replace("</LineString>", "</LinearRing></outerBoundaryIs></Polygon>")
    ),
    "opposed.kml": lambda line: kml(path(line(radius=45)), path(line(radius=55)[::-1])),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", UNDIRECTED)
def test_a_file_without_a_direction_says_which_way_it_was_read(name, stadium, write):
    file = write(UNDIRECTED[name](stadium), name)
    with pytest.warns(UserWarning, match="read as anticlockwise.*reverse=True"):
        assert load_track(file).length == pytest.approx(STADIUM_LENGTH, rel=0.002)
    assert load_track(file, reverse=True).direction == "clockwise"


@pytest.mark.parametrize(
    ("make", "suffix", "message"),
    [
        (lambda points: kml(path(points))[:-20], "kml", "not valid KML"),
        (lambda points: kml(PIN), "kml", "0 lines"),
        (lambda points: kml(path(points[:120])), "kml", "path is open"),
        (lambda points: kml(path(points[:120]), path(points[::20] / 9, "Pond")), "kml", "2 lines.*'Pond'"),
        (lambda points: kml(path(points), path(points + 900, "Karts")), "kml", "2 lines.*'Ring', 'Karts'"),
        (lambda points: kml(path(points), path(points + 3j)), "kml", "edges cross"),
        (lambda points: kml(path(points), path(points)), "kml", "edges cross or touch"),
        (lambda points: kml(path(points), path(1.1 * points[:-14], "Outer")), "kml", "edge 'Outer'.*open"),
        (lambda points: kml(path(0 * points), path(0 * points)), "kml", "2 lines"),
        (lambda points: kml(path(points).replace(".", ",")), "kml", "not a position"),
        (lambda points: kml(path(points, z=np.nan)), "kml", "not a position"),
        (lambda points: kml(path(points, "Nürburg")).encode("latin-1"), "kml", "not UTF-8"),
        (lambda points: kml(path(points)), "kmz", "not a sound KMZ"),
        (lambda points: zipped("", "notes.txt"), "kmz", "no KML"),
        (lambda points: zipped(" " * 200_000), "kmz", "larger than the limit"),
    ],
)
def test_a_bad_map_is_refused_with_the_cause(make, suffix, message, stadium, write, monkeypatch):
    monkeypatch.setattr(formats, "LARGEST_FILE", 100_000)
    with pytest.raises(RaceError, match=message):
        load_track(write(make(stadium()), f"map.{suffix}"))
