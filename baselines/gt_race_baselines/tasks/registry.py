"""The tasks by name."""

from gt_race_baselines.config.schema import Settings
from gt_race_baselines.tasks.base import Task
from gt_race_baselines.tasks.camera import CameraTask
from gt_race_baselines.tasks.gym import GymTask
from gt_race_baselines.tasks.lapping import GeneralistTask, LapTask
from gt_race_baselines.tasks.mixed import MixedTask
from gt_race_baselines.tasks.named import NamedTask
from gt_race_baselines.tasks.racing import CurriculumTask, RaceTask

_TASKS = {
    "time-trial": LapTask,
    "race": RaceTask,
    "curriculum": CurriculumTask,
    "generalist": GeneralistTask,
    "camera": CameraTask,
    "mixed": MixedTask,
}


def make_task(settings: Settings) -> Task:
    """Return the task that `settings` name."""
    return GymTask(settings.gym, settings.env) if settings.gym else _TASKS.get(settings.task, NamedTask)(settings)
