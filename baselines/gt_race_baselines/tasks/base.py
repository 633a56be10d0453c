"""What the learners and the training loop need of a task."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from torch import nn

from gt_race_baselines.tasks.graph import Graph
from gt_race_baselines.tasks.inputs import Inputs
from gt_race_baselines.tasks.results import Result
from gt_race_env import Policy

Situation = list[dict[str, float]]  # as `env.placements()` gives it


class Candidate(NamedTuple):
    """A policy from the course of a run."""

    model: bytes
    result: Result
    mistakes: Sequence[Situation] = ()  # the moments before those that its evaluation found


class Curriculum(NamedTuple):
    """The part of a task that changes during a run. Collectors make new envs when it does."""

    stage: int = 0  # experience from one stage is no use in the next
    evaluations: int = 0  # how many went into the other two fields
    opponents: Sequence[bytes] = ()
    restarts: Sequence[Situation] = ()


class Group(NamedTuple):
    """The size and purpose of one of a task's vector envs."""

    races: int
    cars: int  # driven, in each race
    role: str = ""  # "league" if a league may drive its bots; "exploiter" if they are the policy that it learns to beat


class Task(abc.ABC):
    """Makes envs whose actions lie in [−1, 1], and evaluates policies. It holds no env, so workers can have a copy."""

    cars = 1  # slots in each env
    teams: Sequence[str | int] = ()  # of each of those, if they have teams
    role = ""  # of its groups
    action_table: np.ndarray | None = None  # the controls of each action, if those are discrete
    observation_spec: dict[str, Any] | None = None
    shares: Sequence[float] = (1.0,)  # of each training batch, for each replay table
    keeps_candidates = False  # whether curricula or the final choice need earlier policies

    def __init__(self, observations: Box, actions: Box, inputs: Inputs) -> None:
        self.observation_size = observations.low.size
        self.inputs = inputs
        self.input_size = len(inputs.places)
        self.action_size = actions.low.size
        self.action_reach = np.ones(self.action_size, np.float32)  # multiplies actions before they are clipped
        self.action_low = actions.low.ravel().astype(np.float32)
        self.action_high = actions.high.ravel().astype(np.float32)

    def features(self, observations: Any) -> np.ndarray:
        """Return what the networks see of a batch of `observations`."""
        return self.inputs(observations)

    def export_features(self, graph: Graph) -> str:
        """Begin `graph` with the same steps as `features`."""
        return self.inputs.export(graph, graph.input("observations", np.float32, self.observation_size))

    def export(self, actor: nn.Module) -> bytes:
        """Return an ONNX policy that takes the env's observations and gives its actions.

        Args:
            actor: Maps a batch of `features` to actions from −1 to 1, without exploration.
        """
        graph = Graph()
        return self.finish_export(graph, graph.module(self.export_features(graph), actor, self.input_size))

    def finish_export(self, graph: Graph, actions: str) -> bytes:
        """Return the policy in `graph`, which began with `export_features` and has `actions` from −1 to 1."""
        wanted = graph.apply("Mul", actions, self.action_reach)
        unit = graph.apply("Clip", wanted, np.float32(-1), np.float32(1))
        scaled = graph.apply("Mul", unit, (self.action_high - self.action_low) / 2)
        graph.apply("Add", scaled, (self.action_high + self.action_low) / 2)
        return graph.finish(self.action_size, self.observation_spec)

    def idle(self, infos: dict[str, Any], slots: int) -> np.ndarray:
        """Return which of an env's `slots` took no part in the step that gave `infos`."""
        return np.zeros(slots, bool)

    def split(self, count: int) -> list[int]:
        """Return how many of about `count` envs feed each replay table."""
        return [max(round(count * share / sum(self.shares)), 1) for share in self.shares]

    def groups(self, count: int) -> list[Group]:
        """Describe each of the envs that `vector_envs` returns."""
        return [Group(races, self.cars, self.role) for races in self.split(count)]

    def seed(self, random: np.random.Generator) -> None:  # noqa: B027
        """Take a collector's generator, for whatever `vector_envs` draws."""

    def state_size(self) -> int:
        """Return the size of the largest `state()` that its envs give for a race."""
        raise NotImplementedError

    def duel_options(self) -> dict[str, Any]:
        """Return the env options in which duels between its policies depart from duel-v0."""
        return {}

    @abc.abstractmethod
    def vector_envs(self, count: int, curriculum: Curriculum) -> list[Any]:
        """Return a vector env with next-step autoreset for each replay table, as `groups` has them."""

    @abc.abstractmethod
    def sb3_env(self, count: int) -> Any: ...

    @abc.abstractmethod
    def evaluate(self, policy: Policy, episodes: int, seed: int, final: bool = False) -> Candidate:
        """Score `policy` in about that many `episodes`, during the run or in the `final` test."""

    def curriculum(self, progress: float, candidates: Sequence[Candidate]) -> Curriculum:
        """Return what to practise after `progress` (0 to 1) of the budget."""
        return Curriculum()

    def choose(self, candidates: Sequence[Candidate], seed: int) -> int:
        """Return the index of the policy to keep at the end of a run that `keeps_candidates`."""
        raise NotImplementedError
