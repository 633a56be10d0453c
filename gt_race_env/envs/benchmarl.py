"""The named tasks as BenchMARL's, on the batched TorchRL env. Importing this module needs BenchMARL."""

from collections.abc import Callable
from typing import Any

from benchmarl.environments import Task, TaskClass
from torchrl.data import Composite
from torchrl.envs import EnvBase

from gt_race_env.core.batch import MAX_SLOTS
from gt_race_env.core.options import TorchRLOptions, read_options
from gt_race_env.envs.torchrl import TorchRLRaces


class RaceTaskClass(TaskClass):
    """A task whose `config` is the options of `torchrl_env`. BenchMARL chooses the kind of action and the batch."""

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        options = read_options(TorchRLOptions, num_envs, **self.config | {"continuous_actions": continuous_actions})

        def make() -> EnvBase:
            env = TorchRLRaces(options).to(device)
            env.set_seed(None if seed is None else seed * MAX_SLOTS)  # so that runs with nearby seeds share no race
            return env

        return make

    def supports_continuous_actions(self) -> bool:
        return True

    def supports_discrete_actions(self) -> bool:
        return True

    def max_steps(self, env: EnvBase) -> int:
        return max(env.races.get_attr("max_cycles"))

    def has_render(self, env: EnvBase) -> bool:
        return env.races.render_mode == "rgb_array"

    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return env.group_map

    def observation_spec(self, env: EnvBase) -> Composite:
        return _of_groups(env, "observation")

    def info_spec(self, env: EnvBase) -> Composite:
        return _of_groups(env, "info")

    def state_spec(self, env: EnvBase) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    def action_mask_spec(self, env: EnvBase) -> None:
        return None

    @staticmethod
    def env_name() -> str:
        return "gt_race"


class RaceTask(Task):
    """The named tasks. `RaceTask.DUEL_V0.get_task()` is "duel-v0", and takes a dict of further options."""

    HOT_LAP_V0 = None
    OVERTAKE_V0 = None
    DUEL_V0 = None
    FIRST_CORNER_V0 = None
    TOW_V0 = None
    TEAMS_V0 = None
    GRAND_PRIX_V0 = None

    @staticmethod
    def associated_class() -> type[TaskClass]:
        return RaceTaskClass

    def get_task(self, config: dict[str, Any] | None = None) -> TaskClass:
        return RaceTaskClass(self.name, {"task": "-".join(self.name.lower().rsplit("_", 1)), **(config or {})})

    def get_from_yaml(self, path: str | None = None) -> TaskClass:
        """BenchMARL's own would look for the default options in its own folder."""
        return self.get_task() if path is None else super().get_from_yaml(path)


def _of_groups(env: EnvBase, key: str) -> Composite:
    """One entry of each group's observations, for a single race."""
    seen = env.full_observation_spec_unbatched
    return Composite({group: Composite({key: seen[group, key]}, shape=seen[group].shape) for group in env.group_map})
