import pytest

import gt_race_env


@pytest.fixture
def chicane(tmp_path):
    path = tmp_path / "chicane.toml"
    points = [(0, 0, 0), (400, 0, 12), (414, 13, 12), (436, 13, 12), (450, 0, 12), (900, 0, 90), (900, 400, 90)]
    points += [(-300, 400, 90), (-300, 0, 90)]
    rows = ",".join(f"{{ x = {x}, y = {y}{f', radius = {radius}' if radius else ''} }}" for x, y, radius in points)
    path.write_text(f"version = 1\nwidth = 10\nrunoff = 25\nwaypoints = [{rows}]\n")
    return gt_race_env.load_track(path)
