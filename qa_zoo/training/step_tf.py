"""The training step on TensorFlow, on one device or many."""

import functools
from typing import Any

import tensorflow as tf

from qa_zoo.config import Settings
from qa_zoo.layers.base import Tensor
from qa_zoo.models.builder import tf_signature
from qa_zoo.text.features import Batch
from qa_zoo.training.objective import clip, moved_average, span_loss
from qa_zoo.training.step import Step


class TensorFlowStep(Step):
    """Every worker makes the whole batch, and each replica takes its own rows of it."""

    def __init__(self, config: Settings, total_steps: int, strategy: Any = None) -> None:
        self._strategy = strategy or tf.distribute.get_strategy()
        with self._strategy.scope():
            super().__init__(config, total_steps)
        labels = {"start": tf.int32, "end": tf.int32, "weight": tf.float32}
        if config.rank_teacher:
            labels |= {"score": tf.float32, "score_weight": tf.float32}
        self._signature = tf_signature(self.model)
        self._signature |= {name: tf.TensorSpec([None], dtype) for name, dtype in labels.items()}
        for name in ("start_targets", "end_targets") if config.teacher else ():
            self._signature[name] = tf.TensorSpec([None, None])
        self._step = functools.cache(self._compile)

    def place(self, batch: Batch) -> Any:
        return {name: tf.constant(x) for name, x in batch.items()}

    def __call__(self, batch: Any, loss_scale: float) -> tuple[float, float]:
        step = self._step(self.count_parts(batch, self._strategy.num_replicas_in_sync))
        loss, norm = step(batch, tf.constant(loss_scale, tf.float32))
        return float(loss), float(norm)

    def _compile(self, parts: int) -> Any:
        def run(batch: dict[str, Tensor], loss_scale: Tensor) -> Any:
            step = functools.partial(self._replica_step, parts)
            results = self._strategy.run(step, (batch, loss_scale))
            return self._strategy.experimental_local_results(results)[0]

        signature = [self._signature, tf.TensorSpec([])]
        return tf.function(run, input_signature=signature, autograph=False)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        outputs = self.model({name: batch[name] for name in self.model.input}, training=True)
        return span_loss(outputs, batch, self.config)

    def _loss_and_gradients(self, batch: dict[str, Tensor], loss_scale: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            loss = self.loss(batch)
            scaled = loss * loss_scale
        return [loss, *map(tf.convert_to_tensor, tape.gradient(scaled, self.trainable))]

    def _replica_step(self, parts: int, batch: dict[str, Tensor], loss_scale: Tensor) -> Any:
        replica = tf.distribute.get_replica_context()
        replicas = replica.num_replicas_in_sync
        batch = _rows(batch, replica.replica_id_in_sync_group, replicas)
        totals = self._loss_and_gradients(_rows(batch, 0, parts), loss_scale)
        for part in range(1, parts):
            with tf.control_dependencies(totals):
                rows = _rows(batch, part, parts)
            totals = list(map(tf.add, totals, self._loss_and_gradients(rows, loss_scale)))
        # Keras would clip each replica's gradient before it adds them, which is another update.
        # So they are added here, and divided by the number of copies that it then adds again.
        loss, *gradients = replica.all_reduce("SUM", totals)
        gradients, norm = clip(gradients, loss_scale, self.config.max_gradient_norm)
        self.optimizer.apply([gradient / replicas for gradient in gradients], self.trainable)
        steps, decay = self.optimizer.iterations, self.config.average_decay
        for average, variable in zip(self.averages, self.trainable, strict=False):
            average.assign(moved_average(average, variable, steps, decay))
        return loss, norm


def _rows(batch: Any, part: Any, parts: int) -> Any:
    return {name: x[part::parts] for name, x in batch.items()} if parts > 1 else batch
