"""Every setting of a training run, with the defaults that were tuned for one CPU core."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from gt_race_baselines.layering import checked, layered, refuse_changes
from gt_race_env import RaceError

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
NonNegative = Annotated[float, Meta(ge=0, le=1e12)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Widths = Annotated[tuple[Count, ...], Meta(min_length=1)]

DEFAULT_MINUTES = 10.0
_BUDGETS = ("minutes", "steps")
TRAFFIC_FEATURES = ("car_contact", "slipstream", "opponents_ahead", "opponents_behind")
_SCENARIO_MIX = {"alone": 2, "traffic_1": 1, "traffic_2": 1, "traffic_3": 1, "traffic_7": 3}
_SCENARIO_MIX |= {"grid": 1, "slipstream": 1, "chicane": 1, "restart": 2}
_OPPONENTS = (
    *("racer", "racer", "racer", "cautious", "cautious", "aggressive", "aggressive", 0.95, 0.9),
    *({"style": "follower", "pace": pace} for pace in (0.9, 1.0)),
)


class AgentSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="algorithm"):
    """What every algorithm has."""

    envs: Count = 256  # races stepped together, in each collector
    hidden: Widths = (128, 128)
    discount: Fraction = 0.97
    reward_scale: Positive = 0.1
    final_rate_share: Fraction = 0.0  # learning rates fall linearly to this share as the budget is spent

    @property
    def algorithm(self) -> str:
        return str(self.__struct_config__.tag)

    def rate_share(self, progress: float) -> float:
        """The share of its learning rates that an agent uses after `progress` (0 to 1) of its budget."""
        return 1 - (1 - self.final_rate_share) * progress


class OffPolicySettings(AgentSettings, frozen=True, kw_only=True):
    """What the algorithms with a replay buffer have."""

    batch_size: Count = 512
    steps_per_update: Count = 256
    replay_size: Count = 500_000  # transitions
    warmup_steps: Count = 20_000  # collected before the first update, and again after a resume
    n_step: Count = 4
    target_rate: Fraction = 0.05


class QRSACSettings(OffPolicySettings, frozen=True, kw_only=True, tag="qrsac"):
    quantiles: Count = 32
    alpha: NonNegative = 0.004  # the weight of entropy, against scaled rewards
    huber_kappa: Positive = 0.3
    critic_rate: Positive = 3e-3
    actor_rate: Positive = 1e-3
    max_critic_gradient: NonNegative = 0.0  # the norm at which gradients are clipped; 0 for no clipping
    actor_interval: Count = 2  # critic updates for each update of the actor and the targets
    anchor_weight: NonNegative = 0.0  # of the squared distance from the actions of the run that its stages began from
    smoothness_weight: NonNegative = 0.0  # of how far the action moves from one step to the next
    critic_layer_norm: bool = True
    actor_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    full_covariance: bool = False
    precision: Literal["auto", "bfloat16", "float32"] = "auto"  # of hidden layers; auto: bfloat16 if the CPU has it


class PPOSettings(AgentSettings, frozen=True, kw_only=True, tag="ppo"):
    reward_scale: Positive = 0.01
    learning_rate: Positive = 2e-3
    rollout_steps: Annotated[int, Meta(ge=2)] = 32
    batch_size: Annotated[int, Meta(ge=2)] = 1024
    epochs: Count = 3
    gae_lambda: Fraction = 0.9
    clip_range: Positive = 0.2
    entropy_weight: NonNegative = 0.0
    initial_log_std: float = -1.2


class SB3OffPolicySettings(OffPolicySettings, frozen=True, kw_only=True):
    learning_rate: Positive = 2e-3


class SACSettings(SB3OffPolicySettings, frozen=True, kw_only=True, tag="sac"):
    alpha: NonNegative = 0.004


class TQCSettings(SACSettings, frozen=True, kw_only=True, tag="tqc"):
    learning_rate: Positive = 3e-3
    quantiles: Count = 10
    dropped_quantiles: Annotated[int, Meta(ge=0)] = 1  # the highest of each critic


class TD3Settings(SB3OffPolicySettings, frozen=True, kw_only=True, tag="td3"):
    learning_rate: Positive = 7e-4
    exploration_noise: NonNegative = 0.2
    target_noise: NonNegative = 0.1


class RacingSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For the race and curriculum tasks."""

    # Each scenario's share of the envs, and of every batch.
    scenarios: dict[str, NonNegative] = msgspec.field(default_factory=lambda: dict(_SCENARIO_MIX))
    opponents: Annotated[tuple[Any, ...], Meta(min_length=1)] = _OPPONENTS  # as the env's bot_population
    conditions: tuple[dict[str, Any], ...] = ()  # env options, each for a further table of laps alone (QR-SAC only)
    condition_share: Positive = 2.0  # of each of those
    earlier_policies: Annotated[int, Meta(ge=0)] = 2  # of this run, which join the opponents
    cars: Count = 1  # driven by the policy in each race; more than one is self-play
    curriculum_scenario: str = "traffic_7"
    stages: tuple[NonNegative, Positive, Positive] = (1.0, 1.0, 1.0)  # the curriculum's shares of the budget
    mild_collision_share: Fraction = 0.1  # of the collision penalties, in its second stage


class CameraSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For the camera task's encoder."""

    encoder_share: Annotated[float, Meta(ge=0, lt=1)] = 0.6  # of the budget, after which it is frozen
    learning_rate: Positive = 2e-3
    batch_size: Count = 128
    images: Annotated[int, Meta(ge=1, le=1_000_000)] = 20_000  # the latest, which it learns from


class IntrinsicSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For a bonus from a state model, which QR-SAC adds to the env's reward."""

    reward: Literal["none", "cai", "lbs", "constant"] = "none"  # constant is a control: it pays for staying alive
    weight: NonNegative = 0.003  # the mean bonus for a step, in the env's units of reward
    cai_actions: Annotated[int, Meta(ge=2, le=64)] = 32
    hidden: Annotated[int, Meta(ge=2, le=2048)] = 48
    learning_rate: Positive = 2e-3
    updates: Count = 4  # of the state model after each rollout, each on one step of an env


class RunSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What runs of `gt-race train` and `gt-race explore` both have."""

    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    minutes: Positive | None = None
    steps: Count | None = None
    clock: Literal["wall", "cpu"] = "wall"  # which time `minutes` counts
    device: str = "auto"
    threads: Count = 1


class Settings(RunSettings, frozen=True, kw_only=True):
    """A whole run. It ends when `minutes` or `steps` is spent."""

    agent: QRSACSettings | PPOSettings | SACSettings | TD3Settings | TQCSettings
    task: Literal["time-trial", "race", "curriculum", "generalist", "camera"] = "time-trial"
    env: dict[str, Any] = {}  # keyword arguments for gt_race_env.vector_env, or for gymnasium.make
    gym: str | None = None  # the id of a Gymnasium env to train on, in place of a race
    ignore: tuple[str, ...] | None = None  # features kept from the networks; None: the centre line and absent opponents
    course_points: Count = 12  # how many of each line's points the networks see
    average_course: bool = False  # each of those is a mean over the points around it, which quiets observation noise
    opponents_seen: Count = 3  # of those ahead, and of those behind
    pedal_reach: Annotated[float, Meta(ge=1, le=10)] = 1.25  # stretches the pedal, since tanh never reaches 1
    evaluations: Count = 20  # spread evenly over the budget
    evaluation_episodes: Count = 16
    test_episodes: Count = 100  # for the best policy at the end, on seeds that did not choose it
    start_from: str | None = None  # a run whose latest weights this one starts with
    racing: RacingSettings = msgspec.field(default_factory=RacingSettings)
    camera: CameraSettings = msgspec.field(default_factory=CameraSettings)
    intrinsic: IntrinsicSettings = msgspec.field(default_factory=IntrinsicSettings)


ALGORITHMS = ("qrsac", "ppo", "sac", "td3", "tqc")
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "ignore": [],
        "course_points": 60,
        "pedal_reach": 1.0,
        "opponents_seen": 7,
        "agent": {
            "algorithm": "qrsac",
            "hidden": [2048] * 4,
            "discount": 0.9896,
            "reward_scale": 1.0,
            "final_rate_share": 1.0,
            "batch_size": 1024,
            "steps_per_update": 64,
            "replay_size": 10_000_000,
            "warmup_steps": 40_000,
            "n_step": 7,
            "target_rate": 0.005,
            "quantiles": 32,
            "alpha": 0.01,
            "huber_kappa": 1.0,
            "critic_rate": 5e-5,
            "actor_rate": 2.5e-5,
            "max_critic_gradient": 10.0,
            "actor_interval": 1,
            "critic_layer_norm": False,
            "actor_dropout": 0.1,
            "precision": "float32",
        },
    },
    # A lap pays 1, where the dense rewards pay over 1,000, and it pays late.
    "sparse": {"env": {"reward": "sparse"}, "agent": {"reward_scale": 10.0, "discount": 0.99}},
}
_RACING = {
    "evaluations": 12,
    "evaluation_episodes": 12,
    "test_episodes": 50,
    "racing": {"scenarios": _SCENARIO_MIX},  # here too, so that setting one share leaves the others
    "env": {
        "max_cycles": 300,  # a pack has spread out by then
        # The paper's terms. Here a fault costs 5 s, so it has to cost the learner more than the paper's few metres.
        "reward": {"progress": 1.0, "off_course_squared": 0.01, "wall": 0.01, "tyre_slip": 0.25, "passing": 0.5}
        | {"collision": 10.0, "rear_end": 0.1, "unsporting": 50.0},
    },
}
# Where a task departs from the defaults: for every algorithm, then for one.
_TASK_DEFAULTS: dict[tuple[str, str | None], dict[str, Any]] = {
    ("race", None): _RACING,
    ("race", "ppo"): {"racing": {"cars": 4, "scenarios": {"restart": 0}}, "agent": {"envs": 64}},
    ("curriculum", None): _RACING,
    ("generalist", None): {"ignore": ["course_centre", "lap_progress", *TRAFFIC_FEATURES]},
    ("camera", None): {"evaluations": 10, "evaluation_episodes": 8, "agent": {"envs": 64, "steps_per_update": 64}},
}
_DRIVING_TERMS = ("progress", "lap", "finish")
_COMMON_ENV_OPTIONS = ("env.track", "env.car", "env.reward", "env.bots", "env.scenario", "env.observation")
_ONLY_FOR_QRSAC = ("curriculum", "camera")


def make_settings(algorithm: str, *layers: dict[str, Any]) -> Settings:
    """The algorithm's defaults, overridden by each of `layers` in turn."""
    algorithm = algorithm.lower().replace("-", "")
    if algorithm not in ALGORITHMS:
        raise RaceError(f"There is no algorithm {algorithm!r}. Choose one of: {', '.join(ALGORITHMS)}.")
    task = next((str(layer["task"]) for layer in reversed(layers) if "task" in layer), "time-trial")
    if task in _ONLY_FOR_QRSAC and algorithm != "qrsac":
        raise RaceError(f"Only qrsac has the {task} task, not {algorithm}.")
    if task != "time-trial" and any(layer.get("gym") for layer in layers):
        raise RaceError(f"A Gymnasium env has no {task} task. Leave out --gym or --task.")
    layers = (_TASK_DEFAULTS.get((task, None), {}), _TASK_DEFAULTS.get((task, algorithm), {}), *layers)
    values = layered({"agent": {"algorithm": algorithm}}, layers, _BUDGETS, {"minutes": DEFAULT_MINUTES})
    if isinstance(values["agent"], dict) and values["agent"]["algorithm"] != algorithm:
        raise RaceError(f"These settings are for {values['agent']['algorithm']}, not for {algorithm}.")
    settings = checked(values, Settings, f"train {algorithm}", _COMMON_ENV_OPTIONS)
    _refuse_conflicts(settings)
    return settings


def _refuse_conflicts(settings: Settings) -> None:
    if settings.intrinsic.reward != "none" and (settings.agent.algorithm != "qrsac" or settings.gym):
        raise RaceError("Intrinsic rewards need qrsac and a race. Leave out --intrinsic, or use qrsac without --gym.")
    if settings.gym:
        return
    if counts := [name for name in ("num_races", "num_envs") if name in settings.env]:
        raise RaceError(f"Set the number of races with agent.envs, not env.{counts[0]}.")
    reward = settings.env.get("reward")
    if isinstance(reward, dict) and not any(term in reward for term in _DRIVING_TERMS):
        raise RaceError(
            "env.reward replaces the whole reward, so nothing would pay for driving. List every term that you want, "
            f"with one of: {', '.join(_DRIVING_TERMS)}."
        )


def resumed_settings(recorded: Settings, algorithm: str, *layers: dict[str, Any]) -> Settings:
    """A run's settings with any new budget in `layers`. They may repeat its other settings, but not change them."""
    settings = make_settings(algorithm, msgspec.to_builtins(recorded), *layers)
    remedy = "To go on from its weights with other settings, use --start-from with a new --out."
    refuse_changes(recorded, settings, _BUDGETS, remedy)
    return settings


def preset(name: str) -> dict[str, Any]:
    if name.lower() not in PRESETS:
        raise RaceError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
