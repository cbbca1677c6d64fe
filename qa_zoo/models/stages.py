"""What passes from one stage of a model to the next, and the pieces that all stages use."""

from collections.abc import Callable
from typing import NamedTuple

import keras

from qa_zoo.config import ModelSpec
from qa_zoo.layers import BidirectionalRNN, SequenceDropout
from qa_zoo.layers.base import Tensor


class Reading(NamedTuple):
    """Both sides as read so far. `skip` is BiDAF's G, which output layers read beside `context`."""

    context: Tensor  # (B, T, D)
    question: Tensor  # (B, Q, E)
    context_mask: Tensor  # (B, T)
    question_mask: Tensor  # (B, Q)
    skip: tuple[Tensor, ...] = ()
    pieces: Tensor = None  # a transformer's own states, (B, L, D)


def unchanged(config: ModelSpec, x: Reading) -> Reading:
    return x


def dropout(config: ModelSpec, name: str) -> keras.Layer:
    return SequenceDropout(config.dropout, config.variational_dropout, name=f"{name}_dropout")


def output_dropout(config: ModelSpec, name: str) -> Callable[[Tensor], Tensor]:
    """Drops what an RNN or an attention layer returns, on top of the next layer's own dropout."""
    return dropout(config, f"{name}_output") if config.dropout_sites == "all" else lambda x: x


def head_dropout(config: ModelSpec, name: str, parts: list[Tensor]) -> list[Tensor]:
    """What an output head reads. Under `all` it has been dropped already, as a layer's output."""
    if config.dropout_sites != "once":
        return parts
    return [dropout(config, f"{name}_head_{index}")(part) for index, part in enumerate(parts)]


def rnn(config: ModelSpec, name: str) -> Callable[[Tensor, Tensor], Tensor]:
    """A bidirectional RNN with its dropout. Calling it twice shares its weights."""
    before, after = dropout(config, name), output_dropout(config, name)
    layer = BidirectionalRNN(config.hidden_size, config.cell, config.recurrence, name=name)
    return lambda sequence, mask: after(layer(before(sequence), mask))


def concatenate(parts: list[Tensor], name: str) -> Tensor:
    return parts[0] if len(parts) == 1 else keras.layers.Concatenate(name=name)(parts)
