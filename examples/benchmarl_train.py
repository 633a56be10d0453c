"""BenchMARL: MAPPO and then QMIX on a cooperative task. Give a number of iterations to train for longer."""

import sys
from pathlib import Path

from benchmarl.algorithms import MappoConfig, QmixConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from gt_race_env.envs.benchmarl import RaceTask

config = ExperimentConfig.get_from_yaml()
config.loggers = ["csv"]  # the default also sends the run to Weights & Biases
config.save_folder = "benchmarl_runs"
config.max_n_frames, config.max_n_iters = None, int(sys.argv[1]) if len(sys.argv) > 1 else 2
config.lr, config.gamma, config.polyak_tau = 5e-4, 0.95, 0.02
config.on_policy_n_envs_per_worker = config.off_policy_n_envs_per_worker = 64  # races, stepped in one call
config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = 64 * 25
config.on_policy_n_minibatch_iters, config.on_policy_minibatch_size = 2, 200
config.off_policy_n_optimizer_steps, config.off_policy_memory_size = 50, 50_000
config.evaluation_interval, config.evaluation_episodes = 64 * 25 * 20, 32
model = MlpConfig.get_from_yaml()
model.num_cells = [128, 128]

Path(config.save_folder).mkdir(exist_ok=True)
for algorithm in (MappoConfig, QmixConfig):
    task = RaceTask.TOW_V0.get_task()
    Experiment(task, algorithm.get_from_yaml(), model, seed=0, config=config).run()
