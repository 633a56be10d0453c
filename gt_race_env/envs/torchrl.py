"""The batched TorchRL env. Importing this module loads torch."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, TensorSpec, Unbounded
from torchrl.envs import EnvBase

from gt_race_env import checks
from gt_race_env.core.options import TorchRLOptions, VectorOptions
from gt_race_env.envs.vector import VectorRaces
from gt_race_env.errors import RaceError
from gt_race_env.task.infos import INFO, INFO_KEYS

_FLAGS = ("done", "terminated", "truncated")
_TAKEN_KEYS = (*_FLAGS, "state", "next", "collector", "info", "reward", "_reset")


class TorchRLRaces(EnvBase):
    """Many races stepped in one call, laid out as TorchRL's own multi-agent envs are.

    Attributes:
        races: The `vector_env` behind it, which has `results`, `set_opponents` and the rest.
        group_map: The names of each group's cars. A group is a team, or "agents" if there are no teams.
    """

    def __init__(self, options: TorchRLOptions) -> None:
        given = {name: value for name, value in vars(options).items() if name != "info_keys"}
        races = VectorRaces(VectorOptions(**given, autoreset_mode="Disabled"))  # TorchRL asks for each reset
        super().__init__(device="cpu", batch_size=torch.Size([races.num_races]))
        self.races, self._shape = races, (races.num_races, races.batch.driven)
        self._groups = _groups(races.batch.teams, races.batch.driven)
        self.group_map = {group: [races.car_names[car] for car in cars] for group, cars in self._groups.items()}
        known = races.batch.reporter.info_keys
        self._info_keys = [checks.choice("info key", key, known) for key in checks.as_list(options.info_keys)]
        self._next_seed: int | None = None
        self._started = False

        flags = dict.fromkeys(_FLAGS, Categorical(2, (1,), dtype=torch.bool))
        infos = Composite({key: _info_spec(key) for key in self._info_keys})
        seen = {"observation": _spec(races.single_observation_space), "info": infos}
        self.observation_spec = self._for_all(seen, {"state": _spec(races.state_space)})
        self.full_action_spec = self._for_all({"action": _spec(races.single_action_space)}, {})
        self.full_reward_spec = self._for_all({"reward": Unbounded((1,))}, {})
        self.full_done_spec = self._for_all(flags, flags)

    def render(self) -> Any:
        """Return the view that follows the first car of the first race."""
        return self.races.call("render")[0]

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.races.close()
        super().close(raise_if_closed=raise_if_closed)

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: TensorDictBase | None, options: Any = None, **_: Any) -> TensorDictBase:
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        if chosen is None or not self._started or (chosen.all() and (options or self._next_seed is not None)):
            observations, infos = self.races.reset(seed=self._next_seed, options=options)
            self._next_seed, self._started = None, True
        else:
            mask = chosen.numpy(force=True).ravel().repeat(self._shape[1])
            observations, infos = self.races.reset(options={"reset_mask": mask, **(options or {})})
        return self._pack(observations, infos, {}, {})

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        by_group = [tensordict.get((group, "action")).numpy(force=True) for group in self._groups]
        actions = np.concatenate(by_group, axis=1)[:, np.argsort(np.concatenate(list(self._groups.values())))]
        observations, rewards, terminated, truncated, infos = self.races.step(actions)
        if self.races.batch.options.respawn:  # as on "NextStep": a car comes back after one step that is not active
            due = self.races.batch.world.cars["returning"][:, : self._shape[1]].ravel() & ~infos["active"]
            if due.any():
                observations, _ = self.races.reset(options={"reset_mask": due})
        # An idle car stays terminated, so that no return is carried across its steps.
        terminated, truncated = terminated | ~infos["active"], truncated & infos["active"]
        over = infos["race_over"].reshape(self._shape)[:, :1].copy()
        out_of_time = over & truncated.reshape(self._shape).any(1, keepdims=True)
        of_cars = dict(zip(_FLAGS, (terminated | truncated, terminated, truncated), strict=True)) | {"reward": rewards}
        of_races = dict(zip(_FLAGS, (over, over & ~out_of_time, out_of_time), strict=True))
        return self._pack(observations, infos, {key: values[:, None] for key, values in of_cars.items()}, of_races)

    def _for_all(self, of_car: dict[str, TensorSpec], of_race: dict[str, TensorSpec]) -> Composite:
        groups = {group: Composite(of_car).expand(len(cars)) for group, cars in self._groups.items()}
        return Composite(groups | of_race).expand(self.batch_size).clone()

    def _pack(self, observations: Any, infos: dict[str, Any], of_cars: dict, of_races: dict) -> TensorDictBase:
        """`of_cars` has further arrays by slot, and `of_races` by race."""
        info = {key: infos[key][:, None] for key in self._info_keys}
        by_slot = {"observation": observations, "info": info, **of_cars}
        groups = {group: self._of_group(by_slot, cars) for group, cars in self._groups.items()}
        shared = {key: torch.from_numpy(values) for key, values in ({"state": self.races.state()} | of_races).items()}
        return TensorDict(groups | shared, self.batch_size, self.device)

    def _of_group(self, by_slot: Any, cars: np.ndarray) -> Any:
        if isinstance(by_slot, dict):
            parts = {key: self._of_group(values, cars) for key, values in by_slot.items()}
            return TensorDict(parts, (self._shape[0], len(cars)), self.device)
        values = by_slot.reshape(*self._shape, *by_slot.shape[1:]).take(cars, 1)
        return torch.from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values)


def _groups(teams: list[str | int] | None, driven: int) -> dict[str, np.ndarray]:
    """The indices of each group's cars."""
    labels = ["agents"] * driven if teams is None else teams[:driven]
    names = [label if isinstance(label, str) else f"team_{label}" for label in labels]
    if taken := set(names).intersection(_TAKEN_KEYS):
        raise RaceError(f"A team cannot be called {min(taken)!r} in TorchRL, which has another use for that key.")
    return {name: np.flatnonzero([each == name for each in names]) for name in dict.fromkeys(names)}


def _spec(space: spaces.Space) -> TensorSpec:
    if isinstance(space, spaces.Dict):
        return Composite({key: _spec(part) for key, part in space.items()})
    if isinstance(space, spaces.Discrete):
        return Categorical(int(space.n))
    assert isinstance(space, spaces.Box)
    low, high = torch.tensor(space.low), torch.tensor(space.high)
    return Bounded(low, high, space.shape, dtype=low.dtype)


def _info_spec(key: str) -> TensorSpec:
    kind = INFO[key] if key in INFO_KEYS else np.dtype(float if key.startswith("reward_") else int)
    if kind.kind == "b":
        return Categorical(2, (1,), dtype=torch.bool)
    return Unbounded((1,), dtype=torch.float32 if kind.kind == "f" else getattr(torch, kind.name))
