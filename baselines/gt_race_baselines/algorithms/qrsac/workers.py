"""Collectors on Ray. The learner stays in the process that started them."""

import logging
from typing import Any

import numpy as np
import torch

from gt_race_baselines.algorithms.qrsac.collector import Collector, Rollout, Weights
from gt_race_baselines.algorithms.qrsac.settings import QRSACSettings
from gt_race_baselines.cluster import RESTART_FOREVER
from gt_race_baselines.tasks.base import Curriculum, Task
from gt_race_env import RaceError
from gt_race_env.extras import require

_PATIENCE_SECONDS = 1.0  # then the loop goes on to its budget and checkpoints, with no rollout


class _Worker(Collector):
    def __init__(self, task: Task, settings: QRSACSettings, source: int) -> None:
        # Ray repeats these arguments when it restarts a worker, so a seed among them would repeat its episodes.
        seed = int(np.random.default_rng().integers(2**30))
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        super().__init__(task, settings, seed, source)

    def roll_out(self, arrays: dict[str, np.ndarray] | None, curriculum: Curriculum) -> Rollout:
        weights = {name: torch.tensor(array) for name, array in arrays.items()} if arrays else None
        return self.collect(weights, curriculum)


class RayCollectors:
    """Each worker always has one rollout on order. Ray restarts a dead one, on any node with a free CPU."""

    def __init__(self, task: Task, settings: QRSACSettings, count: int) -> None:
        self.ray = ray = require("ray", "ray")
        free = int(ray.cluster_resources().get("CPU", 0))
        if count > free:
            raise RaceError(f"{count} workers need as many CPUs, but the cluster has {free}. Lower --workers.")
        worker = ray.remote(num_cpus=1, **RESTART_FOREVER)(_Worker)
        self.workers = [
            worker.options(scheduling_strategy="SPREAD").remote(task, settings, source) for source in range(count)
        ]
        self.idle = list(self.workers)
        self.orders: dict[Any, Any] = {}

    def collect(self, weights: Weights | None, curriculum: Curriculum) -> Rollout | None:
        arrays = {name: tensor.numpy(force=True) for name, tensor in weights.items()} if weights else None
        while self.idle:
            self._order(self.idle.pop(), arrays, curriculum)
        ready, _ = self.ray.wait(list(self.orders), timeout=_PATIENCE_SECONDS)
        if not ready:
            return None
        self._order(self.orders.pop(ready[0]), arrays, curriculum)
        try:
            return self.ray.get(ready[0])
        except self.ray.exceptions.ObjectLostError:  # its node died between finishing and delivering
            logging.getLogger("gt_race_env").warning("A rollout was lost with its node.")
            return None

    def _order(self, worker: Any, arrays: Any, curriculum: Curriculum) -> None:
        self.orders[worker.roll_out.remote(arrays, curriculum)] = worker

    def close(self) -> None:
        for worker in self.workers:
            self.ray.kill(worker)
