"""Collectors and an evaluator on Ray. The learner stays in the process that started them."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch

from gt_race_baselines.evaluator import evaluate_model
from gt_race_baselines.qrsac.collector import Collector, Rollout, Weights
from gt_race_baselines.runs import Spent
from gt_race_baselines.settings import QRSACSettings
from gt_race_baselines.tasks.base import Candidate, Lesson, Task
from gt_race_env import RaceError
from gt_race_env.extras import require

_PATIENCE_SECONDS = 1.0  # then the loop goes on to its budget and checkpoints, with no rollout
_FOREVER = -1
_log = logging.getLogger("gt_race_env")


@contextlib.contextmanager
def private_ray() -> Iterator[Any]:
    """Import Ray so that a cluster started in this block listens on loopback and contacts nobody."""
    # Despite its name the second variable works on every system: it makes 127.0.0.1 the node's address.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    ray = require("ray", "ray")
    with (
        # With the dashboard and statistics off, the API server's one job is to probe for cloud metadata services.
        mock.patch("ray._private.node.Node.start_api_server"),
        # On a machine with a TPU, or a device that looks like one, a node would ask such a service about it.
        mock.patch("ray._private.accelerators.tpu._get_tpu_metadata", return_value=None),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # in case Ray was already imported
    ):
        yield ray


@contextlib.contextmanager
def connected(address: str | None, workers: int) -> Iterator[Any]:
    """Join the cluster at `address`, or else the one that the caller has joined, or else start one."""
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address in (None, "local"):  # Ray's own word for a new cluster
        with private_ray() as ray:
            joined = ray.is_initialized()
            if not joined:
                ray.init("local", num_cpus=workers + 1, include_dashboard=False, **quiet)
    else:
        ray = require("ray", "ray")
        joined = ray.is_initialized()
        if not joined:
            ray.init(address, **quiet)
    try:
        yield ray
    finally:
        if not joined:
            ray.shutdown()


class _Worker(Collector):
    def __init__(self, task: Task, settings: QRSACSettings, source: int) -> None:
        # Ray repeats these arguments when it restarts a worker, so a seed among them would repeat its episodes.
        seed = int(np.random.default_rng().integers(2**30))
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        super().__init__(task, settings, seed, source)

    def roll_out(self, arrays: dict[str, np.ndarray] | None, lesson: Lesson) -> Rollout:
        return self.collect({name: torch.tensor(array) for name, array in arrays.items()} if arrays else None, lesson)


class RayCollectors:
    """Each worker always has one rollout on order. Ray restarts a dead one, on any node with a free CPU."""

    def __init__(self, ray: Any, task: Task, settings: QRSACSettings, count: int) -> None:
        self.ray = ray
        self.count = count
        free = int(ray.cluster_resources().get("CPU", 0))
        if count > free:
            raise RaceError(f"{count} workers need as many CPUs, but the cluster has {free}. Lower --workers.")
        worker = ray.remote(num_cpus=1, max_restarts=_FOREVER, max_task_retries=_FOREVER)(_Worker)
        self.workers = [
            worker.options(scheduling_strategy="SPREAD").remote(task, settings, source) for source in range(count)
        ]
        self.idle = list(self.workers)
        self.orders: dict[Any, Any] = {}

    def collect(self, weights: Weights | None, lesson: Lesson) -> Rollout | None:
        arrays = {name: tensor.numpy(force=True) for name, tensor in weights.items()} if weights else None
        while self.idle:
            self._order(self.idle.pop(), arrays, lesson)
        ready, _ = self.ray.wait(list(self.orders), timeout=_PATIENCE_SECONDS)
        if not ready:
            return None
        self._order(self.orders.pop(ready[0]), arrays, lesson)
        try:
            return self.ray.get(ready[0])
        except self.ray.exceptions.ObjectLostError:  # its node died between finishing and delivering
            _log.warning("A rollout was lost with its node.")
            return None

    def _order(self, worker: Any, arrays: Any, lesson: Lesson) -> None:
        self.orders[worker.roll_out.remote(arrays, lesson)] = worker

    def close(self) -> None:
        for worker in self.workers:
            self.ray.kill(worker)


class _Judge:
    evaluate = staticmethod(evaluate_model)


class RayEvaluator:
    """Evaluates on a worker while the learner goes on. It reserves no CPU, so collectors cannot crowd it out."""

    def __init__(self, ray: Any, task: Task) -> None:
        self.ray = ray
        self.task = task
        self.judge = ray.remote(num_cpus=0, max_restarts=_FOREVER, max_task_retries=_FOREVER)(_Judge).remote()
        self.pending: list[Any] = []

    def submit(self, model: bytes, spent: Spent, episodes: int, seed: int, final: bool = False) -> None:
        self.pending.append(self.judge.evaluate.remote(self.task, model, spent, episodes, seed, final))

    def finished(self, wait: bool) -> list[Candidate]:
        done = []
        while self.pending and (wait or self.ray.wait(self.pending[:1], timeout=0)[0]):
            done.append(self.ray.get(self.pending.pop(0)))
        return done
