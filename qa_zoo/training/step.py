"""What a back end supplies to the training loop."""

import abc
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras

from qa_zoo.config import Settings
from qa_zoo.models.builder import build_model
from qa_zoo.models.weights import assign, by_name, start_from, values
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system import framework
from qa_zoo.text.features import Batch
from qa_zoo.training.batches import Batches
from qa_zoo.training.objective import make_optimizer

# Word pieces whose activations are kept at once. Twelve layers keep about 1 MB for each.
_PART_PIECES = 6144


class Step(abc.ABC):
    """A model, its optimizer and its weights' moving average, and the step that moves them."""

    def __init__(self, config: Settings, total_steps: int) -> None:
        framework.mention_unused_gpu()
        keras.utils.set_random_seed(config.seed)
        self.config = config
        self.model = build_model(config)
        self.trainable = self.model.trainable_variables
        self.optimizer = make_optimizer(config, self.trainable, total_steps)
        self.averages = [
            keras.Variable("zeros", v.shape, trainable=False, aggregation="only_first_replica")
            for v in (self.trainable if config.average_decay else [])
        ]

    def feed(self, batches: Batches, first_step: int) -> Iterator[Any]:
        """The batches from `first_step` on, each prepared while the one before it trains.

        Not by `tf.data`, whose `from_generator` tells glibc to give memory back at once. Every
        large tensor then costs its page faults anew.
        """

        def prepare(step: int) -> Any:
            return self.place(batches[step])

        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(prepare, first_step)
            for step in itertools.count(first_step + 1):
                ready, coming = coming, pool.submit(prepare, step)
                yield ready.result()

    @abc.abstractmethod
    def place(self, batch: Batch) -> Any:
        """The batch as the back end's tensors."""

    @abc.abstractmethod
    def __call__(self, batch: Any, loss_scale: float) -> tuple[float, float]:
        """Train on one batch. Returns the loss and the norm of the gradient."""

    def count_parts(self, batch: Any, replicas: int = 1) -> int:
        """A transformer takes a large batch in parts, one after another, and adds their gradients.
        Otherwise one batch of long windows, hours into a run, could exhaust the memory.
        Their number is a power of two, since each is compiled anew."""
        if not self.config.is_transformer:
            return 1
        rows, length = batch["piece_ids"].shape
        parts, rows = 1, rows // replicas
        while rows * length > parts * _PART_PIECES and rows >= 2 * parts:
            parts *= 2
        return parts

    def start_from(self, arrays: Arrays) -> None:
        start_from(self.model, arrays)
        for average, variable in zip(self.averages, self.trainable, strict=False):
            average.assign(keras.ops.copy(variable))  # on JAX they would share one buffer

    def weights(self) -> Arrays:
        """The trainable weights to evaluate and keep: their averages, if there are any."""
        return values(
            dict(zip(by_name(self.trainable), self.averages or self.trainable, strict=True))
        )

    def state(self) -> Arrays:
        """Everything that a step changes."""
        return values(self._state_variables())

    def restore(self, state: Arrays) -> None:
        assign(self._state_variables(), state, "the checkpoint")

    def _state_variables(self) -> dict[str, keras.Variable]:
        weights = {id(variable) for variable in self.model.weights}
        seeds = [variable for variable in self.model.variables if id(variable) not in weights]
        averages = zip(self.trainable, self.averages, strict=False)
        return {
            **by_name([*self.trainable, *self.optimizer.variables]),
            **{f"average/{variable.path}": average for variable, average in averages},
            # By position, as Keras numbers its own layers' seeds anew in every process.
            **{f"seed/{index}": seed for index, seed in enumerate(seeds)},
        }
