"""What a back end supplies to the training loop."""

import abc
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
from keras import ops

from qa_zoo.config import Settings
from qa_zoo.errors import InputError
from qa_zoo.layers.base import Tensor
from qa_zoo.models.builder import build_model
from qa_zoo.models.weights import assign, by_name, own_weights, start_from, values
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system import framework
from qa_zoo.text.features import Batch
from qa_zoo.training.batches import Batches
from qa_zoo.training.losses import Loss
from qa_zoo.training.optimizers import make_optimizer

_PIECE_BYTES = 2**20  # of activations, which twelve layers keep for each word piece
_BLOCK_BYTES = 80 * 2**10  # which a block of QANet's model encoder keeps for each token
_CPU_BYTES = 6 * 2**30  # of activations at once
_GPU_SHARE = 0.75  # of a card's memory, for activations


class Step(abc.ABC):
    """A model, its losses, its optimizer and its weights' average, and the step that moves them.

    Attributes:
        trainable: The weights that the optimizer moves, and that `average_decay` averages.
        statistics: The other weights that are stored, such as the moving mean of a batch norm.
    """

    def __init__(self, config: Settings, losses: Mapping[str, Loss], total_steps: int) -> None:
        framework.mention_unused_gpu()
        keras.utils.set_random_seed(config.seed)
        self.config, self.losses = config, losses
        self.model = model = build_model(config)
        inner = {name: x for loss in losses.values() for name, x in loss.attach(model).items()}
        if inner:
            self.model = keras.Model(model.input, model.output | inner)
        self.trainable = self.model.trainable_variables
        others = own_weights(self.model, config).keys() - by_name(self.trainable).keys()
        self.statistics = [weight for weight in self.model.weights if weight.path in others]
        self.optimizer = make_optimizer(config, self.trainable, total_steps)
        self.averages = [
            keras.Variable("zeros", v.shape, trainable=False, aggregation="only_first_replica")
            for v in (self.trainable if config.average_decay else [])
        ]

    def feed(self, batches: Batches, first_step: int) -> Iterator[Any]:
        """Yield the batches from `first_step` on, each prepared while the one before it trains.

        This does not use `tf.data`, whose `from_generator` tells glibc to give memory back at once.
        Every large tensor would then cost its page faults anew.
        """

        def prepare(step: int) -> Any:
            batch = batches[step]
            for loss in self.losses.values():
                batch |= loss.targets(batch)
            return self.place(batch)

        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(prepare, first_step)
            for step in itertools.count(first_step + 1):
                ready, coming = coming, pool.submit(prepare, step)
                yield ready.result()

    @abc.abstractmethod
    def place(self, batch: Batch) -> Any:
        """Return the batch as the back end's tensors."""

    @abc.abstractmethod
    def __call__(self, batch: Any, loss_scale: float) -> tuple[dict[str, float], float]:
        """Train on one batch, and return each loss by name and the norm of the gradient."""

    @abc.abstractmethod
    def gpu_memory(self) -> int:
        """Return the bytes that the GPU can give to training."""

    def loss_terms(
        self, outputs: Mapping[str, Tensor], batch: Mapping[str, Tensor], added: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        """Return these rows' share of each loss. `added` are the model's own `losses`."""
        terms = {}
        for name, loss in self.losses.items():
            rows = ops.cast(loss(outputs, batch), "float32")
            if len(rows.shape) != 1:
                raise InputError(f"the loss {name} must give one number a row, not {rows.shape}")
            terms[name] = ops.sum(rows * batch[loss.weight_name])
        if added:  # the weights of all parts on all replicas sum to 1, so these count once
            total = sum(ops.sum(ops.cast(term, "float32")) for term in added)
            terms["layers"] = total * ops.sum(batch["weight"])
        return terms

    def count_parts(self, batch: Any, replicas: int = 1) -> int:
        """Return how many parts to take a batch in, one after another, adding their gradients.

        Otherwise a batch of long windows, hours into a run, could exhaust the memory in a deep
        stack of self-attention. The number is a power of two, since each is compiled anew.
        """
        if "piece_ids" in batch:
            ids, size = batch["piece_ids"], _PIECE_BYTES
        elif blocks := getattr(self.config, "model_blocks", 0):
            ids, size = batch["context_ids"], blocks * _BLOCK_BYTES
        else:
            return 1
        rows, length = ids.shape[:2]
        parts, rows = 1, rows // replicas
        while rows * length * size > parts * self._memory and rows >= 2 * parts:
            parts *= 2
        return parts

    @functools.cached_property
    def _memory(self) -> float:
        return _GPU_SHARE * self.gpu_memory() if framework.gpu() else _CPU_BYTES

    def start_from(self, arrays: Arrays) -> None:
        """Set the weights that `arrays` has, and begin their averages there."""
        start_from(self.model, arrays)
        for average, variable in zip(self.averages, self.trainable, strict=False):
            average.assign(keras.ops.copy(variable))  # on JAX they would share one buffer

    def weights(self) -> Arrays:
        """Return the weights to evaluate and keep, with averages in place of trainable ones."""
        moved = dict(zip(by_name(self.trainable), self.averages or self.trainable, strict=True))
        return values(moved | by_name(self.statistics))

    def state(self) -> Arrays:
        """Return everything that a step changes."""
        return values(self._state_variables())

    def restore(self, state: Arrays) -> None:
        """Go back to what `state` returned."""
        assign(self._state_variables(), state, "the checkpoint")

    def _state_variables(self) -> dict[str, keras.Variable]:
        weights = {id(variable) for variable in self.model.weights}
        seeds = [variable for variable in self.model.variables if id(variable) not in weights]
        averages = zip(self.trainable, self.averages, strict=False)
        return {
            **by_name([*self.trainable, *self.statistics, *self.optimizer.variables]),
            **{f"average/{variable.path}": average for variable, average in averages},
            **{f"seed/{index}": seed for index, seed in enumerate(seeds)},
        }
