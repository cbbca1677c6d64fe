"""The training step on JAX, compiled whole, on one device."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from qa_zoo.config import Settings
from qa_zoo.layers.base import Tensor
from qa_zoo.training.batches import Batches
from qa_zoo.training.objective import clip, moved_average, span_loss
from qa_zoo.training.step import Step


class JaxStep(Step):
    def __init__(self, config: Settings, total_steps: int) -> None:
        super().__init__(config, total_steps)
        fixed = self.model.non_trainable_variables  # the frozen table, and dropout's seeds
        self._groups = (self.trainable, fixed, self.optimizer.variables, self.averages)
        self._step = jax.jit(self._pure_step, donate_argnums=0)

    def feed(self, batches: Batches, first_step: int) -> Iterator[Any]:
        def prepare(step: int) -> Any:
            return jax.device_put(batches[step])

        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(prepare, first_step)
            for step in itertools.count(first_step + 1):
                ready, coming = coming, pool.submit(prepare, step)
                yield ready.result()

    def __call__(self, batch: Any, loss_scale: float) -> tuple[float, float]:
        state = [[variable.value for variable in group] for group in self._groups]
        state, loss, norm = self._step(state, batch, loss_scale)
        for group, values in zip(self._groups, state, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)
        return float(loss), float(norm)

    def _pure_step(self, state: list[Any], batch: dict[str, Tensor], loss_scale: Tensor) -> Any:
        trainable, fixed, optimizer_state, averages = state
        inputs = {name: batch[name] for name in self.model.input}

        def objective(weights: list[Tensor]) -> Any:
            outputs, moved = self.model.stateless_call(weights, fixed, inputs, training=True)
            loss = span_loss(outputs, batch, self.config)
            return loss * loss_scale, (loss, moved)

        gradients, (loss, moved) = jax.grad(objective, has_aux=True)(trainable)
        gradients, norm = clip(gradients, loss_scale, self.config.max_gradient_norm)
        trainable, optimizer_state = self.optimizer.stateless_apply(
            optimizer_state, gradients, trainable
        )
        steps, decay = optimizer_state[0], self.config.average_decay  # its first is `iterations`
        averages = [
            moved_average(average, weight, steps, decay)
            for average, weight in zip(averages, trainable, strict=False)
        ]
        return [trainable, moved, optimizer_state, averages], loss, norm
