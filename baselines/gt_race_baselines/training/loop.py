"""The loop that every algorithm shares: one budget, one evaluation, one kind of run folder."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from gt_race_baselines.algorithms import Learner
from gt_race_baselines.runs.checkpoint import Checkpoint, gather, read_checkpoint, restore
from gt_race_baselines.runs.folder import candidate_file, team_file, write_file
from gt_race_baselines.runs.records import Evaluation, Record
from gt_race_baselines.runs.session import RunLog, adopt_env_version, budget_share
from gt_race_baselines.tasks.base import Candidate
from gt_race_baselines.training.evaluators import Evaluator
from gt_race_baselines.training.warm_start import adapt
from gt_race_env import Policy

Report = Callable[[Record, float], None]

CHECKPOINT_SECONDS = 30.0
# Every run is evaluated and tested on the same starts. Seeds for collecting lie below 2³⁰.
EVALUATION_SEED, FINALS_SEED, TEST_SEED = 2**31, 2**31 + 2**29, 2**31 + 2**30


class TrainingLoop:
    """One session of a run, from its own `checkpoint` or else from its beginning."""

    def __init__(
        self, record: Record, folder: Path, learner: Learner, evaluator: Evaluator, checkpoint: Checkpoint | None
    ) -> None:
        self.record, self.folder, self.learner, self.evaluator = record, folder, learner, evaluator
        self.settings, self.task = record.settings, evaluator.task
        self.best_policy = b""
        self.candidates: list[Candidate] = []
        if checkpoint:
            self._resume(checkpoint)
        elif self.settings.start_from is not None:
            self._start_from(read_checkpoint(Path(self.settings.start_from)))

    def _start_from(self, checkpoint: Checkpoint) -> None:
        networks = self.learner.networks()
        if checkpoint.record.settings.task != "camera":
            networks.pop("encoder", None)
        if checkpoint.record.settings.intrinsic.reward != self.settings.intrinsic.reward:
            networks.pop("curiosity", None)
        restore(networks, adapt(checkpoint.arrays, gather(networks), self.task.inputs))
        self.learner.on_loaded()

    def _resume(self, checkpoint: Checkpoint) -> None:
        restore(self.learner.parts(), checkpoint.arrays)
        self.learner.on_loaded()
        self.best_policy = checkpoint.best_policy
        if self.task.keeps_candidates:
            self.candidates = [
                Candidate(candidate_file(self.folder, number).read_bytes(), evaluation.result)
                for number, evaluation in enumerate(self.record.evaluations)
            ]

    def run(self, report: Report | None) -> Record:
        record = self.record
        if budget_share(self.settings, record.spent) < 1:
            record.test = None
        if record.test is None and not self.settings.gym and adopt_env_version(record) and record.best:
            # Later policies must beat it under the rules that they are scored by.
            again = self.evaluator.evaluate(self.best_policy, self.settings.evaluation_episodes, EVALUATION_SEED)
            record.best = Evaluation(record.best.spent, again.result)
        with contextlib.closing(RunLog(record, self.folder)) as self.log:
            try:
                self._learn(report)
                if record.test is None:
                    self._test()
            finally:  # whatever stopped it. If the networks have diverged, this says so instead.
                self._save()
        return record

    def _learn(self, report: Report | None) -> None:
        record, settings = self.record, self.settings
        saved_at = time.monotonic()
        share = budget_share(settings, record.spent)
        while share < 1:
            steps, updates = self.learner.advance(share, self.task.curriculum(share, self.candidates))
            self.log.spend(steps, updates, self.learner.other_cpu_seconds())
            previous, share = share, budget_share(settings, record.spent)
            if int(previous * settings.evaluations) < int(share * settings.evaluations) and share < 1:
                self._submit()
            if self._take_results(wait=False) or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self._save()
                saved_at = time.monotonic()
            if report:
                report(record, share)

    def _test(self) -> None:
        record = self.record
        if not record.evaluations or record.evaluations[-1].spent.steps < record.spent.steps:
            self._submit()
        self._take_results(wait=True)
        if self.candidates:
            chosen = self.task.choose(self.candidates, FINALS_SEED)
            self.best_policy, record.best = self.candidates[chosen].model, record.evaluations[chosen]
        for number, model in enumerate(self.learner.team_policies()):
            write_file(team_file(self.folder, number), model)
        self._save()  # so that the policy is there even if the test is cut short
        test = self.evaluator.evaluate(self.best_policy, self.settings.test_episodes, TEST_SEED, True).result
        record.league = self.learner.standings(Policy(self.best_policy, "policy"), FINALS_SEED)
        record.test = test

    def _submit(self) -> None:
        episodes = self.settings.evaluation_episodes
        self.evaluator.submit(self.learner.export(), self.record.spent, episodes, EVALUATION_SEED)

    def _take_results(self, wait: bool) -> bool:
        record, finished = self.record, self.evaluator.finished(wait)
        for spent, candidate in finished:
            if self.task.keeps_candidates:
                write_file(candidate_file(self.folder, len(record.evaluations)), candidate.model)
                self.candidates.append(candidate)
            record.evaluations.append(Evaluation(spent, candidate.result))
            if record.best is None or candidate.result.beats(record.best.result):
                record.best, self.best_policy = record.evaluations[-1], candidate.model
            self.log.add_scalars("evaluation", msgspec.structs.asdict(candidate.result), spent.steps)
        return bool(finished)

    def _save(self) -> None:
        self.log.save(gather(self.learner.parts()), self.learner.statistics(), self.best_policy)
