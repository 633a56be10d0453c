import numpy as np
import pytest

from gt_race_env.track.loading import load_track


@pytest.fixture
def stadium():
    """Points round two 300 m straights joined by half circles of 50 m radius, anticlockwise from mid-straight."""

    def points(spacing=5.0, radius=50.0, straight=300.0):
        half = straight + np.pi * radius
        s = np.linspace(0, 2 * half, round(2 * half / spacing), endpoint=False)
        along = s % half - straight / 2
        angle = np.clip(along / radius, 0, np.pi)
        point = straight / 2 - 1j * radius * np.exp(1j * angle) + (along - angle * radius) * np.exp(1j * angle)
        return np.where(s < half, point, -point)

    return points


@pytest.fixture
def write(tmp_path):
    def write(text, name="circuit.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.fixture
def table():
    """The text of a table of points, with further columns by name."""

    def table(points, **columns):
        columns = {"x_m": points.real, "y_m": points.imag} | columns
        rows = np.column_stack(np.broadcast_arrays(*columns.values()))
        return "\n".join([",".join(columns), *(",".join(f"{value:.6f}" for value in row) for row in rows)]) + "\n"

    return table


@pytest.fixture
def track_of(write, table):
    return lambda points, **columns: load_track(write(table(points, **columns)))


@pytest.fixture(scope="session")
def assert_sound():
    """Checks what the physics relies on, against plain differences of the stations."""

    def check(track):
        stations, centre = track.stations, track.centre
        assert np.isfinite(stations.view(float)).all()

        def change(values):
            return np.roll(values, -1) - np.roll(values, 1)

        chords = np.hypot(np.abs(np.roll(centre, -1) - centre), np.roll(stations["z"], -1) - stations["z"])
        np.testing.assert_allclose(chords, track.spacing, rtol=0.01)
        run, tangent = np.abs(change(centre)), stations["tangent_x"] + 1j * stations["tangent_y"]
        np.testing.assert_allclose(change(centre) / run, tangent, atol=0.03)
        np.testing.assert_allclose((change(tangent) / tangent).imag / run, stations["curvature"], atol=0.002)
        for value, rate, tolerance in (
            ("z", "slope", 1e-3),
            ("slope", "slope_rate", 1e-4),
            ("bank", "bank_rate", 1e-4),
        ):
            np.testing.assert_allclose(change(stations[value]) / run, stations[rate], atol=tolerance)
        for side, sign in (("left", 1), ("right", -1)):
            wall, width, kerb = (stations[f"{side}_{part}"] for part in ("wall", "width", "kerb"))
            assert (sign * stations["curvature"] * wall).max() <= 0.91
            assert (wall - width - kerb).min() >= 0.39
            assert width.min() > 0.5
            assert kerb.min() >= 0
            face = centre + sign * wall * track.leftward
            assert (np.abs(change(wall)) / np.abs(change(face))).max() <= 0.27

    return check
