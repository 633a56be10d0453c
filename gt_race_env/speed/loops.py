"""The loop that a user writes for each interface, as a function that takes one step and counts its agent-steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

Loop = Callable[[], int]
ActionSource = Callable[[], Any]  # gives the actions, in the form that the env takes

STEP_SECONDS = 0.1  # simulated in one agent-step
BUILT_IN, RANDOM, FULL_THROTTLE, UNTRAINED = "built-in", "random", "full throttle", "untrained"
_UNTRAINED_MEAN, _UNTRAINED_NOISE = np.array([0.0, 0.2], np.float32), np.float32(0.4)  # a new Gaussian policy


def _slot_driver(env: Any, actions: str, slots: int) -> ActionSource:
    if actions == BUILT_IN:
        return env.builtin_actions
    random = np.random.default_rng(0)
    if actions == UNTRAINED:
        return lambda: random.standard_normal((slots, 2), np.float32) * _UNTRAINED_NOISE + _UNTRAINED_MEAN

    def draw() -> np.ndarray:
        table = random.random((slots, 2), np.float32) * 2 - 1
        if actions == FULL_THROTTLE:
            table[:, 1] = 1
        return table

    return draw


def parallel_loop(env: Any, actions: str) -> Loop:
    drive = _slot_driver(env, actions, len(env.possible_agents))
    env.reset(seed=0)

    def step() -> int:
        if not env.agents:
            env.reset()
        return len(env.step(drive() if actions == BUILT_IN else dict(zip(env.agents, drive(), strict=False)))[1])

    return step


def aec_loop(env: Any, actions: str) -> Loop:
    env.reset(seed=0)

    def step() -> int:
        if not env.agents:
            env.reset()
        chosen = env.builtin_actions()
        for agent in env.agent_iter(len(env.agents)):
            env.last()
            env.step(chosen.get(agent))
        return len(chosen)

    return step


def gymnasium_loop(env: Any, actions: str) -> Loop:
    drive = env.unwrapped.builtin_actions
    env.reset(seed=0)

    def step() -> int:
        _, _, terminated, truncated, _ = env.step(drive())
        if terminated or truncated:
            env.reset()
        return 1

    return step


def vector_loop(env: Any, actions: str) -> Loop:
    """A slot that idles or starts again is not counted."""
    drive = _slot_driver(env, actions, env.num_envs)
    env.reset(seed=0)
    return lambda: int(np.count_nonzero(env.step(drive())[4]["active"]))


def sb3_loop(env: Any, actions: str) -> Loop:
    drive = _slot_driver(env, actions, env.num_envs)
    env.seed(0)
    env.reset()
    active = env.batch.world.cars["active"][:, : env.batch.driven]  # quicker than reading each slot's info

    def step() -> int:
        env.step(drive())
        return int(np.count_nonzero(active))

    return step
