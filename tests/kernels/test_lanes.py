import os
import subprocess
import sys

import numpy as np
import pytest
from kernels import lane_probe
from numpy.testing import assert_allclose, assert_equal

import gt_race_env


def assert_worked_out(items):
    given = lane_probe.new_items()
    a, b = given["a"], given["b"]
    condition = ((a[:, 0] > b[:, 0]) | (given["count"] == 3)) & ~given["flag"]
    assert_allclose(items["crossed"], np.cross(a, b), atol=1e-14)
    assert_allclose(items["force"], np.sin(1.5 * np.arctan(abs(given["slip"]))), atol=3e-5)
    assert_allclose(items["dotted"], (a * b).sum(1) / np.sqrt(items["force"].sum(1)), atol=1e-14)
    assert_equal(items["chosen"], np.where(condition, np.floor(a[:, 1]), given["single"].clip(-1, 1)))
    assert_equal(items["looked_up"], lane_probe.TABLE[given["long"]])
    assert_equal(items["rare"], np.where(a[:, 2] > 2, b[:, 2], 0))
    assert_equal(items["count"], given["count"] + given["long"])
    for untouched in ("a", "b", "slip", "single", "long", "flag"):
        assert_equal(items[untouched], given[untouched])


def test_one_source_does_numpys_arithmetic_in_packs_and_on_single_records():
    packed, single = lane_probe.in_packs(np.arange(lane_probe.COUNT)), lane_probe.one_by_one()
    assert_worked_out(packed)
    assert_worked_out(single)
    assert_allclose(packed["force"], single["force"], atol=1e-14)


def test_a_record_gets_the_same_bits_in_any_lane_and_company():
    random = np.random.default_rng(0)
    first, *others = (lane_probe.in_packs(random.permutation(lane_probe.COUNT)) for _ in range(30))
    assert all((items == first).all() for items in others)


@pytest.mark.parametrize(("features", "width"), [("", 4), ("+avx512f,-sse3", 8)])
def test_packs_of_either_width_compile_for_a_generic_processor(features, width, tmp_path):
    """Taking SSE3 away takes away all that came after it, so any machine can run the packs that AVX-512 would have."""
    variables = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, lane_probe.__file__, tmp_path / "saved.npz"], env=variables, check=True)
    with np.load(tmp_path / "saved.npz") as saved:
        assert saved["width"] == width
        assert_worked_out(saved["items"])


@pytest.mark.parametrize("cars", [1, 3])
def test_a_race_gets_the_same_bits_in_any_lane_batch_and_number_of_threads(cars):
    scales = {name: {"low": 0.8, "high": 1.1} for name in ("mass_scale", "power_scale", "grip_scale")}
    vary = scales | {"track": ["club", "coast"], "car": ["gt3", "road"]}
    actions = np.random.default_rng(0).uniform([-0.5, 0], [0.5, 1], (4, 45, cars, 2)).repeat(10, 0)

    def drive(races, threads):
        env = gt_race_env.vector_env(len(races), num_threads=threads, num_cars=cars, start="pack", vary=vary)
        env.reset(seed=races)
        steps = [env.step(row[races]) for row in actions]
        positions = env.telemetry()["position"]
        env.close()
        outcome = *(np.stack([step[part] for step in steps], 1) for part in (0, 1)), positions
        walls = sum(step[4]["wall_contact"].sum() for step in steps)
        return [values.reshape(len(races), -1) for values in outcome], walls

    expected, wall_contacts = drive(list(range(45)), 1)
    assert wall_contacts > 10
    for races, threads in [([7], 1), (list(range(44, 0, -1)), 2), *((list(range(k, 12)), 1 + k % 3) for k in range(8))]:
        assert_equal(drive(races, threads)[0], [values[races] for values in expected])


def test_the_built_in_driver_decides_alike_when_a_large_batch_shares_it_among_threads():
    envs = [gt_race_env.vector_env(60, num_threads=count, num_cars=20, start="pack", track="club") for count in (1, 3)]
    for env in envs:
        env.reset(seed=0)
    assert_equal(envs[1].builtin_actions(), envs[0].builtin_actions())
