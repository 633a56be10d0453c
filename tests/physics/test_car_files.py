from pathlib import Path

import pytest
from proving_ground import hold, scene

import gt_race_env

SAMPLE = Path(__file__).parent / "samples" / "car-v1.toml"
GT3 = (Path(gt_race_env.__file__).parent / "physics" / "cars" / "gt3.toml").read_text()


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "mine.toml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def test_a_version_1_file_opens_whole():
    car = gt_race_env.load_car(SAMPLE)
    assert (car.name, car.body.mass, car.drivetrain.front_drive_share) == ("hatchback", 1150, 1)
    assert car.drivetrain.gears == (13.0, 8.2, 5.8, 4.4, 3.6)
    assert not car.aids.traction_control


def test_the_built_in_driver_laps_a_front_drive_car_from_a_file():
    env = gt_race_env.parallel_env(num_cars=1, track="club", car=SAMPLE, laps=2)
    env.reset()
    while env.agents:
        env.step(env.builtin_actions())
    assert env.results()[0]["laps_valid"] == [True, True]
    assert env.results()[0]["lap_times"][1] == pytest.approx(env.par_time, rel=0.08)


def test_a_base_supplies_what_the_file_leaves_out(write):
    car, gt3 = (
        gt_race_env.load_car(write('version = 1\nbase = "GT3"\n[body]\nmass = 1500')),
        gt_race_env.load_car("gt3"),
    )
    assert (car.name, car.body.mass, car.body.length, car.tyres) == ("mine", 1500, gt3.body.length, gt3.tyres)


def test_each_car_of_a_mixed_field_has_its_own_weight(write):
    heavy = write('version = 1\nbase = "gt3"\n[body]\nmass = 1500')
    env = scene({"s": 10}, {"s": 30}, car=["gt3", heavy])
    hold(env, 10)
    assert env.telemetry()["tyre_load"].sum(axis=1) == pytest.approx([1300 * 9.81, 1500 * 9.81], rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [GT3.replace("\n", "\r\n"), "\ufeff" + GT3, GT3.replace("[body]\nmass", "[Body]\nMASS"), "\n\n" + GT3.rstrip()],
    ids=["crlf", "byte-order-mark", "letter-case", "blank-lines"],
)
def test_a_file_as_people_save_it_gives_the_same_car(write, text):
    assert gt_race_env.load_car(write(text)) == gt_race_env.load_car("gt3")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "version 2.*Upgrade"),
        ("version = 1", 'version = 1\nbase = "kart"', "gt3, prototype, road"),
        ("mass = 1300.0", "mass = 1.3", r"body\.mass.*SI units"),
        ("mass = 1300.0", "mass = nan", r"body\.mass"),
        ("mass = 1300.0", "weight = 1300.0", "unknown field `weight`"),
        ("mass = 1300.0", "", "missing required field `mass`"),
        ("mass = 1300.0", "mass = 1300,5", "line 6"),
        ("wheelbase = 2.7", "wheelbase = 4.9", "outside the body"),
        ("[8.9, 7.0,", "[7.0, 8.9,", "gears must"),
        ("4.15, 3.65]", "4.15, 1.0]", "geared for over"),
        ("[95000.0, 105000.0]", "[950000.0, 950000.0]", "too stiff"),
        ("abs = true", "abs = true\n#" + "x" * 100_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_the_cause(write, old, new, message):
    assert old in GT3
    with pytest.raises(ValueError, match=message):
        gt_race_env.parallel_env(num_cars=1, track="club", car=write(GT3.replace(old, new)))


def test_a_file_in_another_encoding_says_how_to_save_it(write):
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        gt_race_env.load_car(write(GT3, "utf-16"))


def test_the_manuals_example_loads(write):
    page = (Path(__file__).parents[2] / "docs" / "cars.md").read_text(encoding="utf-8")
    car = gt_race_env.load_car(write(page.split("```toml\n")[1].split("```")[0]))
    assert (car.name, car.body.mass, car.aids.abs) == ("heavy, no aids", 1450, False)
