"""BenchMARL: MAPPO and then QMIX on a cooperative task. Give a number of iterations to train for longer."""

import sys
from pathlib import Path

from benchmarl.algorithms import MappoConfig, QmixConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from gt_race_env.benchmark import evaluate_task
from gt_race_env.envs.benchmarl import RaceTask, as_driver

config = ExperimentConfig.get_from_yaml()
config.loggers = ["csv"]  # the default also sends the run to Weights & Biases
config.save_folder = "benchmarl_runs"
config.max_n_frames, config.max_n_iters = None, int(sys.argv[1]) if len(sys.argv) > 1 else 2
config.lr, config.polyak_tau = 1e-3, 0.02
config.on_policy_n_envs_per_worker = config.off_policy_n_envs_per_worker = 128  # races, stepped in one call
config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = 128 * 25
config.on_policy_n_minibatch_iters, config.on_policy_minibatch_size = 2, 400
config.off_policy_n_optimizer_steps, config.off_policy_train_batch_size = 100, 256
config.off_policy_memory_size, config.exploration_eps_init = 100_000, 0.5
config.evaluation_interval, config.evaluation_episodes = 128 * 25 * 20, 32
model, mappo, qmix = MlpConfig.get_from_yaml(), MappoConfig.get_from_yaml(), QmixConfig.get_from_yaml()
model.num_cells, mappo.scale_mapping = [64, 64], "biased_softplus_0.5"
qmix.mixing_embed_dim, qmix.loss_function = 4, "smooth_l1"  # a wall's penalty dwarfs a step's usual reward

Path(config.save_folder).mkdir(exist_ok=True)
task = RaceTask.TOW_V0.get_task({"max_cycles": 75})  # in whole races, a beginner spends most steps against a wall
for algorithm, discount in ((mappo, 0.95), (qmix, 0.9)):
    config.gamma, task.unit_state = discount, algorithm is qmix
    experiment = Experiment(task, algorithm, model, seed=0, config=config)
    experiment.run()
    print(f"{experiment.algorithm_name} scores {evaluate_task(as_driver(experiment), 'tow-v0').score:.3f}")
