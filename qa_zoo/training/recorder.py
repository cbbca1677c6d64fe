"""The chief's share of a run: dev scores, kept weights and checkpoints."""

import time

import numpy as np

from qa_zoo.answering.engine_keras import keras_engine
from qa_zoo.answering.evaluation import evaluate
from qa_zoo.answering.inference import Inference
from qa_zoo.answering.policy import Policy
from qa_zoo.models.builder import build_model
from qa_zoo.models.weights import assign, by_name
from qa_zoo.storage.progress import DevScore, Progress
from qa_zoo.storage.runs import BEST_PREDICTIONS_FILE, BEST_WEIGHTS_FILE, CHECKPOINT_FILE
from qa_zoo.storage.tensors import Arrays, read_arrays, write_arrays
from qa_zoo.system.writing import write_json
from qa_zoo.text.features import Batch
from qa_zoo.training.confidence import fit_calibration
from qa_zoo.training.inputs import open_source
from qa_zoo.training.plan import Plan
from qa_zoo.training.step import Step
from qa_zoo.training.verdict import chooses_best, start_predictions_file


class Recorder:
    """Scores come from a float32 copy of the model on the Reader's path, so evaluate.py agrees."""

    def __init__(self, plan: Plan, step: Step) -> None:
        self._run, self._preprocessor, self._step = plan.run, plan.preprocessor, step
        self._dev, self._calibrating = plan.dev, plan.calibrating
        self._inference: Inference | None = None
        self._saved_at = time.monotonic()

    def seconds_since_checkpoint(self) -> float:
        return time.monotonic() - self._saved_at

    def score(self, progress: Progress) -> DevScore:
        """Add a point to the curve, and keep the weights if it is the best."""
        config, started = self._run.config, time.monotonic()
        # The score before fine-tuning is the source's, which may have had no way to abstain.
        scored = config if progress.step else open_source(config.init_from).config
        logits = self._current().logits((e.question, e.context) for e in self._dev)
        abstains = config.no_answer and Policy.of(scored).can_abstain
        policy = Policy(config.max_answer_tokens, abstains)
        result = evaluate(self._dev, logits, policy)["joint"]
        progress.seconds += time.monotonic() - started
        loss = progress.loss_sum / progress.loss_steps if progress.loss_steps else None
        score = result.dev_score(self._dev, progress.step, progress.seconds, loss)
        progress.add(score)
        progress.loss_sum, progress.loss_steps = 0.0, 0
        if not progress.step:
            write_json(start_predictions_file(self._run), result.predictions)
        elif not chooses_best(self._run, self._dev):
            for stale in (
                BEST_WEIGHTS_FILE,
                BEST_PREDICTIONS_FILE,
            ):  # if the first release began it
                (self._run.path / stale).unlink(missing_ok=True)
        elif progress.best is score:
            write_arrays(self._run.path / BEST_WEIGHTS_FILE, self._step.weights())
            write_json(self._run.path / BEST_PREDICTIONS_FILE, result.predictions)
        write_json(self._run.predictions_file("final"), result.predictions)
        return score

    def calibrate(self) -> None:
        """Fit the confidence of the weights that a Reader takes by default."""
        best = self._run.path / BEST_WEIGHTS_FILE
        model = self._current(read_arrays(best)[0] if best.exists() else None)
        fit_calibration(self._run, model, self._calibrating)

    def is_sound(self, batch: Batch) -> bool:
        """Whether the weights still give finite logits. A loss only vouches for the last ones."""
        inputs = {name: batch[name][:2] for name in self._step.model.input}
        return all(np.isfinite(x).all() for x in self._current().engine(inputs).values())

    def checkpoint(self, progress: Progress) -> None:
        """A run resumes from the checkpoint alone, and then writes the other two files again."""
        write_arrays(self._run.weights_file("final"), self._step.weights())
        notes = {"progress": progress.to_json()}
        write_arrays(self._run.path / CHECKPOINT_FILE, self._step.state(), notes)
        self._run.write_progress(progress)
        self._saved_at = time.monotonic()

    def _current(self, weights: Arrays | None = None) -> Inference:
        """The model with these weights, or else with those of the last step."""
        if self._inference is None:  # built at first use, to keep it out of the start-up time
            self._model = build_model(self._run.config.replace(precision="float32"))
            assign(by_name(self._model.non_trainable_weights), self._run.vectors(), self._run.path)
            engine = keras_engine(self._model)
            self._inference = Inference(self._preprocessor, engine)
        weights = weights or self._step.weights()
        assign(by_name(self._model.trainable_weights), weights, self._run.path)
        return self._inference
