"""What is being learned: lapping, racing, or any Gymnasium env with Box spaces."""

import gymnasium

from gt_race_baselines.settings import Settings
from gt_race_baselines.tasks.base import Task
from gt_race_baselines.tasks.camera import CameraTask
from gt_race_baselines.tasks.gym import GymTask
from gt_race_baselines.tasks.lapping import GeneralistTask, LapTask
from gt_race_baselines.tasks.racing import CurriculumTask, RaceTask
from gt_race_env import RaceError

_TASKS = {
    "time-trial": LapTask,
    "race": RaceTask,
    "curriculum": CurriculumTask,
    "generalist": GeneralistTask,
    "camera": CameraTask,
}


def make_task(settings: Settings) -> Task:
    try:
        return GymTask(settings.gym, settings.env) if settings.gym else _TASKS[settings.task](settings)
    except (TypeError, gymnasium.error.Error, ModuleNotFoundError) as error:
        raise RaceError(f"Cannot make the env: {error}") from error
