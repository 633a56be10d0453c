import json
import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import gt_race_env
from gt_race_env.policy import label_policy, load_policy

WEIGHTS = np.array([[1, 0], [0, 1], [1, -1]], np.float32)
SPEC = {"observation": ["car"], "observation_options": {}, "decision_hz": 10}


def linear_model(weights=WEIGHTS, batch="batch"):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], ["y"])],
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 2])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    label_policy(model, SPEC)
    return model


@pytest.fixture
def load(tmp_path):
    def save_and_load(model):
        (tmp_path / "policy.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return load_policy(tmp_path / "policy.onnx")

    return save_and_load


def test_a_policy_takes_one_observation_a_batch_or_a_dict(load):
    policy = pickle.loads(pickle.dumps(load(linear_model())))
    assert (policy.observation_spec, policy.env_version) == (SPEC, gt_race_env.ENV_VERSION)
    assert policy([1, 2, 3]).tolist() == [4, -1]
    assert policy(np.eye(3)).tolist() == WEIGHTS.tolist()
    assert policy({"car_0": [0, 0, 1], "car_1": [1, 2, 3]})["car_1"].tolist() == [4, -1]
    assert policy({}) == {}


def test_the_wrong_observations_are_refused_with_the_remedy(load):
    with pytest.raises(ValueError, match=r"3 numbers.*\(2, 6\).*observation_spec.*'car'"):
        load(linear_model())(np.zeros((2, 6)))


def test_nan_actions_are_refused(load):
    with pytest.raises(ValueError, match=r"NaN.*weights"):
        load(linear_model(WEIGHTS * np.nan))([1, 2, 3])


def relabelled(**fields):
    model = linear_model()
    onnx.helper.set_model_props(model, {"gt_race_env": json.dumps({"format": 1, "observation_spec": SPEC} | fields)})
    return model


@pytest.mark.parametrize("fields", [{"env_version": 0}, {"env_version": 99, "interface_version": 0}])
def test_a_policy_trained_under_other_rules_still_drives(load, fields):
    policy = load(relabelled(**fields))
    assert (policy.env_version, policy([1, 2, 3]).tolist()) == (fields["env_version"], [4, -1])


def test_a_policy_for_another_interface_is_refused(load):
    with pytest.raises(ValueError, match="interface version 99, but this is version 0"):
        load(relabelled(env_version=99, interface_version=99))


def test_weights_in_another_file_are_refused(tmp_path):
    onnx.save(linear_model(), tmp_path / "policy.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(ValueError, match="another file"):
        load_policy(tmp_path)


def external_constant(model):
    tensor = TensorProto(name="c", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    model.graph.node.append(helper.make_node("Constant", [], ["c"], value=tensor))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (external_constant, "another file"),
        (lambda model: setattr(model.graph.node[0], "domain", "com.microsoft"), "com.microsoft"),
        (lambda model: setattr(model.graph.node[0], "op_type", "Nonsense"), "not a valid ONNX model"),
        (lambda model: model.functions.add(name="f"), "its own functions"),
        (
            lambda model: model.graph.node.append(helper.make_node("Loop", [], [], body=linear_model().graph)),
            "subgraph",
        ),
        (lambda model: model.ClearField("metadata_props"), "label_policy"),
        (lambda model: setattr(model.metadata_props[0], "value", '{"format": 2}'), "newer"),
        (lambda model: setattr(model.metadata_props[0], "value", "[]"), "damaged description"),
        (lambda model: model.CopyFrom(linear_model(batch=1)), "any batch size"),
    ],
)
def test_unsafe_and_misshapen_models_are_refused(load, change, message):
    model = linear_model()
    change(model)
    with pytest.raises(ValueError, match=message):
        load(model)


@pytest.mark.parametrize("contents", [b"", b"PK\x03\x04 a zip file", linear_model().SerializeToString()[:50]])
def test_other_files_are_refused(load, contents):
    with pytest.raises(ValueError, match="not an ONNX file"):
        load(contents)


def test_an_oversized_file_is_refused(load, monkeypatch):
    monkeypatch.setattr("gt_race_env.policy.loading.MAX_POLICY_BYTES", 10)
    with pytest.raises(ValueError, match="larger than"):
        load(linear_model())


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="no policy 'qrsac-moon'"):
        load_policy("qrsac-moon")


def labelled(nodes, inputs, outputs):
    def tensors(kinds):
        return [helper.make_tensor_value_info(name, kind, ["batch", *shape]) for name, (kind, shape) in kinds.items()]

    graph = helper.make_graph(nodes, "policy", tensors(inputs), tensors(outputs))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    label_policy(model, SPEC)
    return model


PAIR = (TensorProto.FLOAT, [2])


def running_total(memory=PAIR, returned="next_memory"):
    nodes = [helper.make_node("Add", ["x", "memory"], [returned]), helper.make_node("Neg", [returned], ["y"])]
    return labelled(nodes, {"x": PAIR, "memory": memory}, {returned: PAIR, "y": PAIR})


def test_a_recurrent_policy_carries_its_memory_from_step_to_step(load):
    policy = load(running_total())
    actions, memory = policy.step([[1, 2], [3, 4]])
    assert actions.tolist() == [[-1, -2], [-3, -4]]
    memory[1] = 0
    assert policy.step([[10, 10], [10, 10]], memory)[0].tolist() == [[-11, -12], [-10, -10]]
    with pytest.raises(ValueError, match=r"recurrent.*policy\.step"):
        policy([1, 2])
    assert load(linear_model()).step([1, 2, 3])[1] is None


def test_memory_that_is_not_returned_is_refused(load):
    with pytest.raises(ValueError, match="both an input 'memory' and an output 'next_memory'"):
        load(running_total(returned="hidden"))


def test_an_image_policy_takes_one_observation_a_batch_or_a_dict(load):
    nodes = [
        helper.make_node("Cast", ["camera"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels"], ["rows"], axes=[2, 3], keepdims=0),
        helper.make_node("Add", ["rows", "state"], ["y"]),
    ]
    policy = load(labelled(nodes, {"state": PAIR, "camera": (TensorProto.UINT8, [2, 4, 3])}, {"y": PAIR}))
    dark, light = ({"state": [1, 2], "camera": np.full((2, 4, 3), shade, np.uint8)} for shade in (10, 200))
    assert policy(dark).tolist() == [11, 12]
    assert policy({part: np.stack([dark[part], light[part]]) for part in dark}).tolist() == [[11, 12], [201, 202]]
    assert policy({"car_0": dark, "car_1": light})["car_1"].tolist() == [201, 202]
    for wrong in ([1, 2], {"state": [1, 2]}, dark | {"camera": np.zeros((8, 8, 3))}):
        with pytest.raises(ValueError, match=r"'camera' image of shape \(2, 4, 3\).*observation_spec"):
            policy(wrong)
