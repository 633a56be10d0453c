"""BenchMARL: how fast its MAPPO collects through the batched env, and through `parallel_env`."""

import sys
import tempfile
import time

from benchmarl.algorithms import MappoConfig
from benchmarl.environments import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from torchrl.envs import PettingZooWrapper

import gt_race_env
from gt_race_env.envs.benchmarl import RaceTask

RACES = int(sys.argv[1]) if len(sys.argv) > 1 else 64
STEPS = 20  # of each race in a batch
batched = RaceTask.TOW_V0.get_task()


class ThroughPettingZoo(PettingZooClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: PettingZooWrapper(gt_race_env.parallel_env(**self.config), return_state=True, seed=seed)

    def supports_continuous_actions(self):
        return True

    def max_steps(self, env):
        return 1  # for evaluations, of which there are none


for task in (batched, ThroughPettingZoo(batched.name, batched.config | {"keep_agents": True})):
    with tempfile.TemporaryDirectory() as folder:
        config = ExperimentConfig.get_from_yaml()
        config.loggers, config.save_folder = [], folder
        config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = RACES, RACES * STEPS
        config.evaluation = False
        experiment = Experiment(task, MappoConfig.get_from_yaml(), MlpConfig.get_from_yaml(), 0, config)
        batches, cars = iter(experiment.collector), sum(map(len, experiment.group_map.values()))
        next(batches)  # the first also makes the buffers
        start, frames = time.process_time(), 0
        while time.process_time() < start + 5:
            frames += next(batches).numel()
        print(f"{type(task).__name__}: {frames * cars / (time.process_time() - start):,.0f} agent-steps a CPU-second")
        experiment.close()
