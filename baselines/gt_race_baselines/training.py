"""The loop that every algorithm shares: one budget, one evaluation, one kind of run folder."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import torch

from gt_race_baselines import cluster, runs, sitting
from gt_race_baselines.checkpoint import Checkpoint, gather, read_checkpoint, restore
from gt_race_baselines.evaluator import Evaluator, LocalEvaluator
from gt_race_baselines.export import export_policy
from gt_race_baselines.learner import Learner, check_replay_size
from gt_race_baselines.qrsac.collector import Collector
from gt_race_baselines.qrsac.learner import QRSACLearner
from gt_race_baselines.runs import Record
from gt_race_baselines.seeing import CameraLearner
from gt_race_baselines.settings import OffPolicySettings, QRSACSettings, Settings
from gt_race_baselines.sitting import Ledger, budget_share
from gt_race_baselines.tasks import make_task
from gt_race_baselines.tasks.base import Candidate, Task
from gt_race_baselines.tasks.camera import CameraTask
from gt_race_baselines.warm_start import adapt
from gt_race_baselines.world_model.curiosity import CuriousLearner
from gt_race_env import RaceError

Report = Callable[[Record, float], None]  # called often, with the share of the budget that is spent

CHECKPOINT_SECONDS = 30.0
# Every run is evaluated and tested on the same starts. Seeds for collecting lie below 2³⁰.
EVALUATION_SEED, FINALS_SEED, TEST_SEED = 2**31, 2**31 + 2**29, 2**31 + 2**30


def train(
    settings: Settings,
    out: str | Path,
    *,
    workers: int = 0,
    ray_address: str | None = None,
    report: Report | None = None,
) -> Record:
    """Train in the new folder `out` until the budget is spent. The best policy is `out`/policy.onnx."""
    folder = Path(out)
    runs.refuse_if_used(folder)
    if getattr(settings.agent, "anchor_weight", 0) and settings.start_from is None:
        raise RaceError("agent.anchor_weight holds the policy near the one that it starts from. Add --start-from.")
    with _session(Record.start(settings), folder, workers, ray_address) as session:
        if settings.start_from is not None:
            session.start_from(read_checkpoint(Path(settings.start_from)))
        with sitting.begun(folder, session.record):
            return session.run(report)


def resume(
    out: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    workers: int = 0,
    ray_address: str | None = None,
    report: Report | None = None,
) -> Record:
    """Continue a run from its checkpoint. `minutes` or `steps` is a new budget for the whole run."""
    folder = Path(out)
    with sitting.reopened(folder, Record) as (record, checkpoint):
        if record.settings.gym is None:
            sitting.refuse_other_env_version(record, folder, "Start a new run from its weights with --start-from.")
        if minutes is not None or steps is not None:
            budget = {"minutes": minutes, "steps": steps}
            _change_budget(record, folder, msgspec.convert(msgspec.to_builtins(record.settings) | budget, Settings))
        with _session(record, folder, workers, ray_address) as session:
            if checkpoint:
                session.resume(checkpoint)
            elif record.settings.start_from is not None:
                session.start_from(read_checkpoint(Path(record.settings.start_from)))
            return session.run(report)


def _change_budget(record: Record, folder: Path, settings: Settings) -> None:
    if settings == record.settings:
        return
    sitting.refuse_spent_budget(record, folder, budget_share(settings, record.spent))
    if settings.task in ("curriculum", "camera"):
        raise RaceError(
            f"The {settings.task} task divides its budget into stages, so a new budget would take it back to an "
            "earlier one. Use --start-from with a new --out."
        )
    record.settings = settings


@contextlib.contextmanager
def _session(record: Record, folder: Path, workers: int, ray_address: str | None) -> Iterator["_Session"]:
    """Set up the learner and the evaluator. Whatever is wrong with the settings shows here, before any writing."""
    settings, agent = record.settings, record.settings.agent
    distributed = workers > 0 or ray_address is not None
    collectors = max(workers, 1)
    if distributed and not isinstance(agent, QRSACSettings):
        raise RaceError(f"Only qrsac can use Ray workers. Train {agent.algorithm} without --workers or --ray-address.")
    device = sitting.choose_device(settings.device)
    if distributed and settings.task == "camera":
        raise RaceError("The camera task runs in one process. Leave out --workers and --ray-address.")
    curious = settings.intrinsic.reward != "none"
    if distributed and curious:
        raise RaceError("Intrinsic rewards are computed in one process. Leave out --workers and --ray-address.")
    # A resumed run must not repeat its first episodes.
    seed = sitting.seed_at(settings, record.spent.steps)
    torch.manual_seed(seed)
    task = make_task(settings)
    if isinstance(agent, OffPolicySettings):
        check_replay_size(agent, task, collectors)
    with contextlib.ExitStack() as stack:
        stack.enter_context(sitting.tuned_torch(settings.threads))
        learner: Learner
        evaluator: Evaluator = LocalEvaluator(task)
        if not isinstance(agent, QRSACSettings):
            from gt_race_baselines.sb3 import SB3Learner

            learner = SB3Learner(task, agent, seed, device)
        elif distributed:
            ray = stack.enter_context(cluster.connected(ray_address, collectors))
            learner = QRSACLearner(task, agent, seed, device, cluster.RayCollectors(ray, task, agent, collectors))
            evaluator = cluster.RayEvaluator(ray, task)
        elif curious:
            learner = CuriousLearner(task, agent, settings.intrinsic, seed, device)
        else:
            learner = QRSACLearner(task, agent, seed, device, Collector(task, agent, seed))
        if isinstance(task, CameraTask):
            learner = CameraLearner(task, settings.camera, seed, learner)
        stack.callback(learner.close)
        yield _Session(record, folder, task, learner, evaluator)


class _Session:
    """One sitting of a run."""

    def __init__(self, record: Record, folder: Path, task: Task, learner: Learner, evaluator: Evaluator) -> None:
        self.record = record
        self.folder = folder
        self.task = task
        self.learner = learner
        self.evaluator = evaluator
        self.best_policy = b""
        self.candidates: list[Candidate] = []

    def start_from(self, checkpoint: Checkpoint) -> None:
        networks = {name: part for name, part in self.learner.parts().items() if isinstance(part, torch.nn.Module)}
        if checkpoint.record.settings.task != "camera":
            networks.pop("encoder", None)
        if checkpoint.record.settings.intrinsic.reward != self.record.settings.intrinsic.reward:
            networks.pop("curiosity", None)
        restore(networks, adapt(checkpoint.arrays, gather(networks), self.task.inputs))
        self.learner.skip_random_warmup()

    def resume(self, checkpoint: Checkpoint) -> None:
        restore(self.learner.parts(), checkpoint.arrays)
        self.learner.skip_random_warmup()
        self.best_policy = checkpoint.best_policy
        if self.task.keeps_candidates:
            self.candidates = [
                Candidate(runs.candidate_file(self.folder, number).read_bytes(), evaluation)
                for number, evaluation in enumerate(self.record.evaluations)
            ]

    def run(self, report: Report | None) -> Record:
        record, settings = self.record, self.record.settings
        with contextlib.closing(Ledger(record, self.folder)) as self.ledger:
            try:
                self._learn(report)
            except KeyboardInterrupt:
                self._save()
                raise
            if record.test is None:
                if not record.evaluations or record.evaluations[-1].spent.steps < record.spent.steps:
                    self._submit()
                self._take_results(wait=True)
                if self.candidates:
                    self.best_policy, record.best, _ = self.task.choose(self.candidates, FINALS_SEED)
                self.evaluator.submit(self.best_policy, record.spent, settings.test_episodes, TEST_SEED, final=True)
                record.test = self.evaluator.finished(wait=True)[0].evaluation.result
            self._save()
        return record

    def _learn(self, report: Report | None) -> None:
        record, settings = self.record, self.record.settings
        saved_at = time.monotonic()
        share = budget_share(settings, record.spent)
        while share < 1:
            record.test = None
            self.ledger.spend(*self.learner.advance(share, self.task.lesson(share, self.candidates)))
            previous, share = share, budget_share(settings, record.spent)
            if int(previous * settings.evaluations) < int(share * settings.evaluations) and share < 1:
                self._submit()
            if self._take_results(wait=False) or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self._save()
                saved_at = time.monotonic()
            if report:
                report(record, share)

    def _submit(self) -> None:
        settings = self.record.settings
        model = export_policy(self.learner.actor_layers(), self.task)
        self.evaluator.submit(model, self.record.spent, settings.evaluation_episodes, EVALUATION_SEED)

    def _take_results(self, wait: bool) -> bool:
        record = self.record
        candidates = self.evaluator.finished(wait)
        for candidate in candidates:
            model, evaluation, _ = candidate
            if self.task.keeps_candidates:
                path = runs.candidate_file(self.folder, len(record.evaluations))
                path.parent.mkdir(exist_ok=True)
                runs.write_file(path, model)
                self.candidates.append(candidate)
            record.evaluations.append(evaluation)
            if record.best is None or evaluation.result.beats(record.best.result):
                record.best, self.best_policy = evaluation, model
            self.ledger.log("evaluation", msgspec.structs.asdict(evaluation.result), evaluation.spent.steps)
        return bool(candidates)

    def _save(self) -> None:
        self.ledger.save(gather(self.learner.parts()), self.learner.statistics(), self.best_policy)
