"""SB3's algorithms behind the training loop's interface."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from sb3_contrib import TQC
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import nn

from gt_race_baselines.algorithms.learner import Learner, Parts
from gt_race_baselines.algorithms.sb3.settings import PPOSettings, SACSettings, TD3Settings, TQCSettings
from gt_race_baselines.tasks.base import Curriculum, Task
from gt_race_env import RaceError

SB3Settings = PPOSettings | SACSettings | TD3Settings
_OFF_POLICY_ROLLOUT_STEPS = 16


class _AgentView(VecEnvWrapper):
    """Shows an algorithm the task's inputs and scaled rewards, as QR-SAC's collector does."""

    def __init__(self, env: VecEnv, task: Task, reward_scale: float) -> None:
        super().__init__(env, observation_space=Box(-np.inf, np.inf, (task.input_size,)))
        self.inputs = task.inputs
        self.action_reach = task.action_reach
        self.reward_scale = reward_scale

    def reset(self) -> np.ndarray:
        return self.inputs(np.asarray(self.venv.reset()))

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(actions * self.action_reach)

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for slot in np.flatnonzero(dones):
            infos[slot]["terminal_observation"] = self.inputs(infos[slot]["terminal_observation"])
        return self.inputs(np.asarray(observations)), rewards * self.reward_scale, dones, infos


def _make_model(settings: SB3Settings, env: VecEnv, action_size: int, **common: Any) -> Any:
    networks: dict[str, Any] = {"net_arch": list(settings.hidden), "optimizer_kwargs": {"fused": True}}
    common |= {"env": env, "policy": "MlpPolicy", "gamma": settings.discount, "batch_size": settings.batch_size}
    if isinstance(settings, PPOSettings):
        networks["optimizer_kwargs"]["eps"] = 1e-5  # SB3's own value, which it sets only if given no options
        return PPO(
            n_steps=settings.rollout_steps,
            n_epochs=settings.epochs,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy_weight,
            policy_kwargs=networks | {"log_std_init": settings.initial_log_std, "activation_fn": nn.ReLU},
            **common,
        )
    settings.check_replay_size(env.num_envs)
    common |= {
        "buffer_size": settings.replay_size,
        "learning_starts": settings.warmup_steps,
        "n_steps": settings.n_step,
        "tau": settings.target_rate,
        "train_freq": _OFF_POLICY_ROLLOUT_STEPS,
        "gradient_steps": max(round(_OFF_POLICY_ROLLOUT_STEPS * env.num_envs / settings.steps_per_update), 1),
        "policy_kwargs": networks,
    }
    if isinstance(settings, TD3Settings):
        noise = NormalActionNoise(np.zeros(action_size), np.full(action_size, settings.exploration_noise))
        return TD3(action_noise=noise, target_policy_noise=settings.target_noise, **common)
    if isinstance(settings, TQCSettings):
        networks["n_quantiles"] = settings.quantiles
        return TQC(ent_coef=settings.alpha, top_quantiles_to_drop_per_net=settings.dropped_quantiles, **common)
    return SAC(ent_coef=settings.alpha, **common)


class SB3Learner(Learner):
    def __init__(self, task: Task, settings: SB3Settings, seed: int, device: torch.device) -> None:
        super().__init__(task, settings, seed, device)
        self.progress = 0.0
        self.refill_steps = 0
        self.model = _make_model(
            settings,
            _AgentView(task.sb3_env(settings.envs), task, settings.reward_scale),
            task.action_size,
            # SB3 measures progress within one call of learn(), and ours may be measured in time.
            learning_rate=lambda _: settings.learning_rate * settings.rate_share(self.progress),
            seed=seed,
            device=device,
        )
        self.model.set_logger(Logger(folder=None, output_formats=[]))

    def advance(self, progress: float, curriculum: Curriculum) -> tuple[int, int]:
        model = self.model
        self.progress = progress
        steps, updates = model.num_timesteps, model._n_updates
        if steps < self.refill_steps:
            gradient_steps, model.gradient_steps = model.gradient_steps, 0
            model.learn(self.refill_steps, reset_num_timesteps=False, log_interval=None)
            model.gradient_steps = gradient_steps
        try:
            model.learn(1, reset_num_timesteps=False, log_interval=None)  # one rollout and its updates
        except ValueError as error:
            if str(error).startswith("Expected parameter"):  # torch refuses a distribution's mean or spread
                raise RaceError("Training diverged. Try a lower agent.learning_rate.") from error
            raise
        steps, updates = model.num_timesteps - steps, model._n_updates - updates
        if isinstance(model, PPO):  # which counts epochs
            updates *= -(-steps // model.batch_size)
        return steps, updates

    def on_loaded(self) -> None:
        if not isinstance(self.model, PPO):
            self.refill_steps, self.model.learning_starts = self.model.learning_starts, 0

    def export(self) -> bytes:
        return self.task.export(nn.Sequential(*self._actor_layers()))

    def _actor_layers(self) -> list[nn.Module]:
        policy = self.model.policy
        if isinstance(self.model, PPO):
            return [*policy.mlp_extractor.policy_net, policy.action_net]
        if isinstance(self.model, TD3):
            return list(policy.actor.mu)
        return [*policy.actor.latent_pi, policy.actor.mu, nn.Tanh()]

    def parts(self) -> Parts:
        policy = self.model.policy
        if isinstance(self.model, PPO):
            return {"policy": policy, "optimizer": policy.optimizer}
        return {
            "policy": policy,
            "actor_optimizer": policy.actor.optimizer,
            "critic_optimizer": policy.critic.optimizer,
        }

    def statistics(self) -> dict[str, float]:
        return {name.removeprefix("train/"): float(value) for name, value in self.model.logger.name_to_value.items()}

    def close(self) -> None:
        self.model.env.close()
