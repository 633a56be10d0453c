"""The slot world model of images, after OP3 (Veerapaneni et al. 2020). docs/exploration.md lists the departures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad, softplus

from gt_race_baselines.world_model import attention, rewards
from gt_race_baselines.world_model.decoder import POSITION_SIZE, Decoder
from gt_race_baselines.world_model.dynamics import Dynamics, mlp, random_actions
from gt_race_baselines.world_model.gaussians import Gaussian, kl_divergence
from gt_race_baselines.world_model.settings import ModelSettings

_MEMORY_SIZE = 8
# Both are fixed. If the model could learn to disregard the image, unused latents would follow the action for free,
# and every slot would show CAI.
_EVIDENCE_STD = 0.05
_LEAST_STD = 0.05  # of a prior
_CHANGE_SCALE = 0.3  # of the dynamics network's outputs
_MOTION_SCALE = 2.0  # pixels a step
_NEARBY = 10.0  # pixels; the effect of one slot on another fades beyond this


class Belief(NamedTuple):
    """By scene and slot."""

    latents: Tensor
    motion: Tensor  # the change of position in the last step
    memory: Tensor
    presence: Tensor  # 1, or 0 for an empty slot, which paints nothing and earns no reward

    def at(self, index: Any) -> Belief:
        return Belief(*(field[index] for field in self))


class Prediction(NamedTuple):
    prior: Gaussian
    memory: Tensor


class Step(NamedTuple):
    """What the model makes of one image."""

    prior: Gaussian
    posterior: Gaussian
    belief: Belief


class ImageModel(nn.Module):
    """Images are float, from 0 to 1, by channel, row and column. Sequences have time on the first axis.

    In training mode latents are sampled from their posteriors. Otherwise they are the means.
    """

    def __init__(self, settings: ModelSettings, slots: int, image_size: int) -> None:
        super().__init__()
        self.settings, self.slots, self.half_image = settings, slots, image_size / 2
        self.latent_size = size = POSITION_SIZE + settings.look_size
        self.encoder = mlp(attention.GLIMPSE_SIZE, settings.hidden, settings.hidden, size)
        self.decoder = Decoder(image_size, settings.look_size, settings.hidden)
        features = size + POSITION_SIZE + _MEMORY_SIZE
        self.dynamics = Dynamics(features, POSITION_SIZE, 2 * size + _MEMORY_SIZE, settings.hidden)

    def begin(self, images: Tensor) -> Step:
        """The first image of each scene, whose prior is broad and fixed."""
        points = self._points(images)
        mean = images.new_zeros(len(images), self.slots, self.latent_size)
        prior = Gaussian(mean, torch.ones_like(mean))
        for moment in prior:
            moment[..., :POSITION_SIZE] = self.half_image
        posterior, presence = self._refine(prior, points, attention.first_claims(points, self.slots))
        latents = posterior.sample() if self.training else posterior.mean
        motion, memory = (mean.new_zeros(*mean.shape[:-1], size) for size in (POSITION_SIZE, _MEMORY_SIZE))
        return Step(prior, posterior, Belief(latents, motion, memory, presence))

    def predict(self, belief: Belief, actions: Tensor) -> Prediction:
        """`actions` is by scene, and may have an axis of alternatives in front."""
        positions, looks = belief.latents.tensor_split([POSITION_SIZE], -1)
        features = torch.cat([positions / self.half_image - 1, looks, belief.motion / _MOTION_SCALE, belief.memory], -1)
        apart = (positions.unsqueeze(-3) - positions.unsqueeze(-2)) / _NEARBY
        reach = belief.presence.unsqueeze(-2) / (1 + apart.detach().square().sum(-1).square())
        outputs = self.dynamics(features, 2 * apart, reach, actions)
        change, spread, memory = outputs.split([self.latent_size, self.latent_size, _MEMORY_SIZE], -1)
        mean = belief.latents + pad(belief.motion, (0, looks.shape[-1])) + _CHANGE_SCALE * change
        return Prediction(Gaussian(mean, softplus(spread) + _LEAST_STD), memory.tanh())

    def observe(self, belief: Belief, actions: Tensor, images: Tensor) -> Step:
        """Predict, then refine the prediction with the images that followed."""
        prior, memory = self.predict(belief, actions)
        points = self._points(images)
        with torch.no_grad():
            colours = self.decoder.colours(prior.mean)
            shares = attention.claims(points, prior.mean[..., :POSITION_SIZE], colours, belief.presence)
        posterior, presence = self._refine(prior, points, shares)
        latents = posterior.sample() if self.training else posterior.mean
        return Step(prior, posterior, _moved(belief, latents, memory)._replace(presence=presence))

    def follow(self, images: Tensor, actions: Tensor) -> Step:
        """The steps of whole sequences, stacked in time. Action t lies between images t and t + 1."""
        steps = [self.begin(images[0])]
        for action, image in zip(actions, images[1:], strict=True):
            steps.append(self.observe(steps[-1].belief, action, image))
        return _stacked(steps)

    def imagine(self, belief: Belief, actions: Tensor) -> Belief:
        """The likeliest belief after each action in turn, with no image to correct it."""
        beliefs = [belief]
        for action in actions:
            prior, memory = self.predict(beliefs[-1], action)
            beliefs.append(_moved(beliefs[-1], prior.mean, memory))
        return _stacked(beliefs[1:])

    def draw(self, belief: Belief) -> Tensor:
        return self.decoder(belief.latents, belief.presence)

    def masks(self, belief: Belief) -> Tensor:
        return self.decoder.masks(belief.latents, belief.presence)

    def losses(self, images: Tensor, actions: Tensor) -> dict[str, Tensor]:
        """The two parts of the negative ELBO, in nats an image, without its constant."""
        prior, posterior, belief = self.follow(images, actions)
        squares = mse_loss(self.draw(belief), images) * images[0, 0].numel()
        divergence = (kl_divergence(posterior, prior) * belief.presence).sum(-1).mean()
        return {"reconstruction_loss": squares / (2 * self.settings.pixel_noise**2), "kl_loss": divergence}

    def surprise(self, step: Step) -> Tensor:
        """Each slot's LBS."""
        return rewards.lbs(step.posterior, step.prior) * step.belief.presence

    def influence(self, belief: Belief, alternatives: Tensor) -> Tensor:
        """Each slot's CAI score for each of the actions on the first axis."""
        return rewards.cai_scores(self.predict(belief, alternatives).prior) * belief.presence

    def cai(self, belief: Belief, count: int) -> Tensor:
        """Each slot's CAI, from `count` random actions."""
        alternatives = random_actions(count, *belief.presence.shape[:-1], device=belief.presence.device)
        return rewards.cai(self.predict(belief, alternatives).prior) * belief.presence

    def _points(self, images: Tensor) -> attention.Points:
        return attention.unexplained(images, self.decoder.background.detach(), self.slots)

    def _refine(self, prior: Gaussian, points: attention.Points, shares: Tensor) -> tuple[Gaussian, Tensor]:
        centres, patches, presence = attention.glimpses(points, shares, prior.mean[..., :POSITION_SIZE].detach())
        seen = self.encoder(patches) + pad(centres, (0, self.latent_size - POSITION_SIZE))
        return prior.refined(Gaussian(seen, torch.full_like(seen, _EVIDENCE_STD))), presence


def _moved(belief: Belief, latents: Tensor, memory: Tensor) -> Belief:
    return Belief(latents, (latents - belief.latents)[..., :POSITION_SIZE], memory, belief.presence)


def _stacked(items: Sequence[Any]) -> Any:
    """Alike named tuples of tensors, as one."""
    if isinstance(items[0], Tensor):
        return torch.stack(list(items))
    return type(items[0])(*map(_stacked, zip(*items, strict=True)))
