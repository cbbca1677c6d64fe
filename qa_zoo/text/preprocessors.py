"""A run's preprocessor: from text to its model's named inputs, and to the offsets of its tokens."""

from collections.abc import Iterable
from typing import ClassVar, Protocol

from qa_zoo.config import ModelSpec
from qa_zoo.text.features import Corpus
from qa_zoo.text.packing import OneSequence, WholeTexts
from qa_zoo.text.sides import TwoSides
from qa_zoo.text.vocabulary import Vocabulary


class Preprocessor(Protocol):
    """A reader's. A ranker and an embedder need no offsets, and have `WholeTexts`."""

    has_null_token: ClassVar[bool]  # as [CLS] is: a place in the input that stands for no answer
    spec: ModelSpec
    vocabulary: Vocabulary

    def __init__(self, spec: ModelSpec, vocabulary: Vocabulary) -> None: ...

    @staticmethod
    def input_shapes(spec: ModelSpec) -> dict[str, tuple[int, ...]]:
        """The model's inputs, each with its shape after the axes of the batch and the length."""

    def corpus(self, texts: Iterable[str]) -> Corpus: ...


def preprocessor_class(spec: ModelSpec) -> type[Preprocessor]:
    return OneSequence if spec.is_transformer else TwoSides


def make_preprocessor(spec: ModelSpec, vocabulary: Vocabulary) -> Preprocessor:
    return preprocessor_class(spec)(spec, vocabulary)


def input_shapes(spec: ModelSpec) -> dict[str, tuple[int, ...]]:
    if spec.task != "read":
        return WholeTexts.INPUT_SHAPES
    return preprocessor_class(spec).input_shapes(spec)
