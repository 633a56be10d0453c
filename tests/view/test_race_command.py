import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import gt_race_env
from gt_race_env.policy import label_policy
from gt_race_env.view.recording import load_recording
from gt_race_env.view.recording.frames import clock

CLUB = ("race", "--track", "club", "--laps", 1)


def save_camera_policy(env, path):
    """Steers by the picture's colours, and presses the pedal by a memory that counts its steps."""
    space = env.observation_space("car_0")
    constants = {"mix": [[0.004, 0], [-0.004, 0], [0, 0]], "step": [[0.01]], "pedal": [[0, 1]]}
    nodes = [
        helper.make_node("Cast", ["camera"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels"], ["colour"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["colour", "mix"], ["steering"]),
        helper.make_node("Add", ["memory", "step"], ["next_memory"]),
        helper.make_node("Gemm", ["next_memory", "pedal", "steering"], ["action"]),
    ]

    def batch_of(name, shape, kind=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, ["batch", *shape])

    inputs = [batch_of("state", space["state"].shape), batch_of("camera", space["camera"].shape, TensorProto.UINT8)]
    graph = helper.make_graph(
        nodes,
        "policy",
        [*inputs, batch_of("memory", [1])],
        [batch_of("action", [2]), batch_of("next_memory", [1])],
        [numpy_helper.from_array(np.array(values, np.float32), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    label_policy(model, env.observation_spec)
    onnx.save(model, path)


def test_the_table_the_json_and_the_recording_agree(run, tmp_path):
    report = json.loads(run(*CLUB, "--cars", 4, "--record", "a.gtr", "--json"))
    results, lines = report["results"], run(*CLUB, "--cars", 4).splitlines()
    assert report["complete"] and {result["status"] for result in results} == {"finished"}
    assert sorted(result["grid"] for result in results) == [result["position"] for result in results] == [1, 2, 3, 4]
    assert [line.split()[1] for line in lines[2:]] == [result["name"] for result in results]
    assert clock(results[0]["race_time"] + results[0]["penalty"]) in lines[2]
    assert f"+{results[3]['gap']:.3f}" in lines[5]
    assert [row.lap_times for row in load_recording("a.gtr").results] == [result["lap_times"] for result in results]
    assert run("replay", "a.gtr") == "Wrote a.html\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.gtr", "a.html"]


def test_a_lone_car_races_as_it_does_in_the_env(run):
    env = gt_race_env.parallel_env(num_cars=1, track="club", laps=1, car="road")
    env.reset(seed=0, options={"grid": ["car_0"]})
    while env.agents:
        env.step(env.builtin_actions(0.8))
    (result,) = json.loads(run(*CLUB, "--cars", 1, "--car", "road", "--driver", 0.8, "--json"))["results"]
    assert result["lap_times"] == env.results()[0]["lap_times"]


def test_a_recurrent_camera_policy_drives_as_it_does_in_the_env(run):
    env = gt_race_env.parallel_env(num_cars=1, track="club", laps=1, observation=("car", "camera"), decision_hz=5)
    save_camera_policy(env, "=1+1.onnx")
    policy, memory, speeds = gt_race_env.load_policy("=1+1.onnx"), None, []
    observations, _ = env.reset(seed=0, options={"grid": ["car_0"]})
    for _ in range(50):
        action, memory = policy.step(observations["car_0"], memory)
        observations, *_, infos = env.step({"car_0": action})
        speeds.append(infos["car_0"]["speed"])
    assert "=1+1" in run(*CLUB, "--cars", 1, "--driver", "=1+1.onnx", "--record", "a.gtr")
    assert load_recording("a.gtr").frames["speed"][1:51, 0] == pytest.approx(speeds, abs=0.0051)
    assert max(speeds) > 5


@pytest.mark.parametrize("start", ["grid", "rolling", "spread"])
def test_the_race_starts_as_asked(start, run):
    run(*CLUB, "--cars", 3, "--start", start, "--record", "a.gtr")
    first = load_recording("a.gtr").frames[0]
    assert ((first["speed"] > 0) == (start != "grid")).all()
    assert ((first["progress"] > 0) == (start == "spread")).all()


def test_a_recording_is_replaced_only_when_asked(run, tmp_path):
    (tmp_path / "a.gtr").write_text("precious")
    with pytest.raises(ValueError, match="--force"):
        run(*CLUB, "--record", "a.gtr")
    with pytest.raises(ValueError, match="no policy"):
        run(*CLUB, "--record", "a.gtr", "--force", "--driver", "nobody")
    assert (tmp_path / "a.gtr").read_text() == "precious"
    run(*CLUB, "--cars", 1, "--record", "a.gtr", "--force")
    assert load_recording("a.gtr").results[0].status == "finished"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--driver 3", "pace"),
        ("--driver reckless:0.9", "'racer'"),
        ("--cars 1 --driver 0.9 --driver 0.8", "2 drivers for 1 car"),
        ("--start flying", "'rolling'"),
    ],
)
def test_race_names_a_mistake(words, message, run):
    with pytest.raises(ValueError, match=message):
        run(*CLUB, *words.split())


@pytest.mark.parametrize(("seconds", "text"), [(107.25, "1:47.250"), (59.9996, "1:00.000"), (3.0, "0:03.000")])
def test_times_are_written_as_in_racing(seconds, text):
    assert clock(seconds) == text
