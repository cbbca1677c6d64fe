"""The training step on JAX, compiled whole, on one device."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qa_zoo.config import Settings
from qa_zoo.layers.base import Tensor
from qa_zoo.text.features import Batch
from qa_zoo.training.objective import clip, moved_average, span_loss
from qa_zoo.training.step import Step


class JaxStep(Step):
    def __init__(self, config: Settings, total_steps: int) -> None:
        super().__init__(config, total_steps)
        fixed = self.model.non_trainable_variables  # the frozen table, and dropout's seeds
        self._groups = (self.trainable, fixed, self.optimizer.variables, self.averages)
        self._step = jax.jit(self._pure_step, donate_argnums=0, static_argnums=3)

    def place(self, batch: Batch) -> Any:
        return jax.device_put(batch)

    def __call__(self, batch: Any, loss_scale: float) -> tuple[float, float]:
        state = [[variable.value for variable in group] for group in self._groups]
        state, loss, norm = self._step(state, batch, loss_scale, self.count_parts(batch))
        for group, values in zip(self._groups, state, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)
        return float(loss), float(norm)

    def _pure_step(self, state: list[Any], batch: Any, loss_scale: Tensor, parts: int) -> Any:
        trainable, fixed, optimizer_state, averages = state

        def objective(weights: list[Tensor], fixed: list[Tensor], rows: Any) -> Any:
            inputs = {name: rows[name] for name in self.model.input}
            outputs, moved = self.model.stateless_call(weights, fixed, inputs, training=True)
            loss = span_loss(outputs, rows, self.config)
            return loss * loss_scale, (loss, moved)

        def add_part(so_far: Any, rows: Any) -> Any:
            totals, fixed = so_far
            gradients, (loss, moved) = jax.grad(objective, has_aux=True)(trainable, fixed, rows)
            return (jax.tree.map(jnp.add, totals, (loss, gradients)), moved), None

        zeros = jax.tree.map(jnp.zeros_like, (0.0, trainable))
        ((loss, gradients), moved), _ = jax.lax.scan(add_part, (zeros, fixed), _cut(batch, parts))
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


def _cut(batch: dict[str, Tensor], parts: int) -> dict[str, Tensor]:
    """Equal parts along a new first axis. Rows that weigh nothing fill up the last."""
    rows = len(batch["weight"])
    at = np.arange(rows + -rows % parts).reshape(parts, -1)
    cut = {name: x[at % rows] for name, x in batch.items()}
    return cut | {name: x * (at < rows) for name, x in cut.items() if name.endswith("weight")}
