"""Fitting one run's networks to another run, without changing what they compute."""

import re
from collections.abc import Mapping

import numpy as np

from gt_race_baselines.tasks.inputs import Inputs
from gt_race_env import RaceError

Arrays = Mapping[str, np.ndarray]
_QRSAC_LAYER = re.compile(r"agent/.*\.(weight|bias)_\d+")  # [member, input, output]
_MISFIT = "The saved networks do not fit this run"
_UNEVENNESS = 0.3  # of the shares of a unit's outgoing weights, so that its copies learn differently


def adapt(saved: Arrays, wanted: Arrays, inputs: Inputs) -> dict[str, np.ndarray]:
    """`saved` in the shapes of `wanted`. Raises RaceError, naming what differs, if that is not possible.

    Any network may gain the traffic inputs. QR-SAC's hidden layers may grow by a whole factor. An anchor starts as the
    saved anchor or, with none, the saved actor.
    """
    adapted = {}
    for key, target in wanted.items():
        array = saved.get(key, saved.get(key.replace("/anchor.", "/actor.")))
        if array is None:
            raise RaceError(f"{_MISFIT}: they have no {key}. Use that run's algorithm and number of layers.")
        fitted = _with_traffic(array, target.shape, inputs)
        adapted[key] = _with_copied_units(fitted, target.shape) if _QRSAC_LAYER.fullmatch(key) else fitted
        if adapted[key].shape != target.shape:
            raise RaceError(
                f"{_MISFIT}: {key} is {array.shape} there and {target.shape} here. Use that run's agent.hidden, and "
                "its task and inputs unless you are adding traffic."
            )
    return adapted


def _with_traffic(array: np.ndarray, shape: tuple[int, ...], inputs: Inputs) -> np.ndarray:
    """Inputs are on the second axis in all our networks, and a critic has the action after them."""
    if array.ndim > 1 and inputs.traffic and shape[1] - array.shape[1] == inputs.traffic:
        return np.insert(array, [len(inputs.places) - inputs.traffic] * inputs.traffic, 0, axis=1)
    return array


def _with_copied_units(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Chen et al.'s Net2Net (2016): copies of a unit share its outgoing weights."""
    (senders, odd_inputs), (receivers, odd_outputs) = map(divmod, shape[1:], array.shape[1:], strict=True)
    if odd_inputs or odd_outputs or not (senders and receivers):
        return array
    array = np.tile(array, (1, 1, receivers))
    # The same for every network, so that a target critic stays equal to its critic.
    shares = np.random.default_rng(0).uniform(1 - _UNEVENNESS, 1 + _UNEVENNESS, (senders, *array.shape))
    return np.concatenate(array * shares / shares.sum(0), axis=1).astype(array.dtype)
