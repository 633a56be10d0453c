"""REINFORCE, from another package. After `pip install ./examples/reinforce`, run `gt-race train reinforce`."""

import numpy as np
import torch
from torch import nn

from gt_race_baselines.algorithms import AgentSettings, Learner, register_algorithm
from gt_race_baselines.tasks.envs import TrainingEnvs


class ReinforceSettings(AgentSettings, frozen=True, kw_only=True):
    learning_rate: float = 0.01
    rollout_steps: int = 32
    noise: float = 0.3


class Reinforce(Learner):
    def __init__(self, task, settings, seed, device):
        super().__init__(task, settings, seed, device)
        layers, size = [], task.input_size
        for width in settings.hidden:
            layers, size = [*layers, nn.Linear(size, width), nn.Tanh()], width
        self.actor = nn.Sequential(*layers, nn.Linear(size, task.action_size)).to(device)
        self.optimizer = torch.optim.Adam(self.actor.parameters())
        self.envs = TrainingEnvs(task, settings.envs, np.random.default_rng(seed))

    def advance(self, progress, curriculum):
        self.envs.follow(curriculum)
        rollout = []
        for _ in range(self.settings.rollout_steps):
            features = torch.tensor(self.envs.features(), device=self.device)
            policy = torch.distributions.Normal(self.actor(features), self.settings.noise)
            actions = policy.sample()
            rollout.append((policy.log_prob(actions).sum(-1), self.envs.step(actions.numpy(force=True))))

        loss, returns, steps = 0, 0, 0
        for log_probs, (rewards, final, _) in reversed(rollout):
            returns = (rewards + self.settings.discount * returns) * ~final  # a final step is no step at all
            advantages = (returns - returns.mean()) / (returns.std() + 1e-8) * ~final
            loss = loss - (log_probs * log_probs.new_tensor(advantages)).mean()
            steps += int((~final).sum())
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * self.settings.rate_share(progress)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return steps, 1

    def export(self):
        return self.task.export(self.actor)

    def parts(self):
        return {"actor": self.actor, "optimizer": self.optimizer}

    def close(self):
        self.envs.close()


register_algorithm("reinforce", Reinforce, ReinforceSettings)
