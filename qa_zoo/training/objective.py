"""The arithmetic of a training step that is the same on every back end."""

import re
from collections.abc import Mapping, Sequence

import keras
from keras import ops

from qa_zoo.config import Config
from qa_zoo.layers.base import MASKED_LOGIT, Tensor


def span_loss(outputs: Mapping[str, Tensor], batch: Mapping[str, Tensor], config: Config) -> Tensor:
    """Start plus end cross-entropy, summed under the batch's row weights."""
    none_logit = 0.0 if config.no_answer or config.distractors else MASKED_LOGIT
    total = 0.0
    for name in ("start", "end"):
        logits = outputs[f"{name}_logits"]
        at_answer = ops.equal(ops.expand_dims(batch[name], 1), ops.arange(ops.shape(logits)[1]))
        total += cross_entropy(logits, ops.cast(at_answer, "float32"), none_logit)
    return ops.sum(total * batch["weight"])


def cross_entropy(logits: Tensor, targets: Tensor, none_logit: float) -> Tensor:
    """Each row's cross-entropy against `targets` (B, T), which may be soft.

    Beside the tokens, the softmax has one place for "not here", at `none_logit`, and it takes
    whatever probability `targets` leaves. With it fixed at 0, rows without the answer push their
    logits below 0 and rows with it push the answer's above, so separate windows come to compare.
    """
    logits = ops.concatenate([logits, ops.full_like(logits[:, :1], none_logit)], axis=1)
    rest = 1 - ops.sum(targets, axis=1, keepdims=True)
    targets = ops.concatenate([targets, ops.where(rest > 1e-4, rest, 0.0)], axis=1)
    return -ops.sum(targets * ops.log_softmax(logits), axis=1)


def clip(gradients: Sequence[Tensor], loss_scale: Tensor, limit: float) -> tuple[list, Tensor]:
    """Undo the loss scale and clip by global norm. Returns the gradients and their norm.

    Gradients that aren't finite become zeros, so that one bad batch cannot poison the weights.
    """
    norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients)) / loss_scale
    factor = (ops.minimum(1.0, limit / norm) if limit else 1.0) / loss_scale
    return [ops.where(ops.isfinite(norm), g * factor, 0.0) for g in gradients], norm


def moved_average(average: Tensor, weight: Tensor, steps: Tensor, decay: float) -> Tensor:
    """One step of a moving average that forgets quickly at first, unlike Keras's own."""
    steps = ops.cast(steps, "float32")
    return average + (1 - ops.minimum(decay, steps / (steps + 9))) * (weight - average)


def make_optimizer(
    config: Config, variables: Sequence[keras.Variable], total_steps: int
) -> keras.Optimizer:
    warmup_steps = round(config.warmup * total_steps)
    rate = keras.optimizers.schedules.CosineDecay(
        config.learning_rate / (warmup_steps + 1),
        decay_steps=max(total_steps - warmup_steps, 1),
        alpha=0.0 if config.schedule == "cosine" else 1.0,
        warmup_target=config.learning_rate if warmup_steps else None,
        warmup_steps=warmup_steps,
    )
    decay = config.weight_decay or None
    if config.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(rate, weight_decay=decay, name="sgd")
    elif config.optimizer == "adam":
        beta_2 = config.adam_beta_2
        optimizer = keras.optimizers.Adam(rate, beta_2=beta_2, weight_decay=decay, name="adam")
    else:  # Muon takes the matrices between hidden layers, and leaves the rest to Adam
        others = [v for v in variables if v.name == "table" or min(v.shape) < 8]
        optimizer = keras.optimizers.Muon(
            rate,
            adam_beta_2=config.adam_beta_2,
            weight_decay=decay,
            adam_weight_decay=decay,
            exclude_layers=[f"^{re.escape(variable.path)}$" for variable in others],
            name="muon",
        )
    optimizer.exclude_from_weight_decay([v for v in variables if v.name == "bias" or v.ndim == 1])
    optimizer.build(variables)
    return optimizer
