"""The settings that build a model and turn text into its inputs."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from qa_zoo.config.fields import checked, setting
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.registry import STAGES, check_stage
from qa_zoo.errors import InputError

TASKS = {"read": "a reader", "rank": "a ranker", "embed": "an embedder"}


# A new setting also needs, in storage/settings.py, its value in the runs stored before it.
@dataclass(frozen=True)
class ModelSpec:
    """A setting's group says when it may change. `model` settings fix the weights' meaning, so
    fine-tuning inherits them. `session` settings may change when a run is resumed. `derived`
    settings are filled in by training or by an import, and are not flags.

    A plugin's stages need not be registered until the model is built.
    """

    model: str = setting("bidaf", "model", "The preset.", choices=PRESETS)
    tokenizer: str = setting(
        "regexp",
        "model",
        "Runs of letters or digits, or the papers' Treebank rules, which export no text signature.",
        choices=("regexp", "treebank"),
    )
    word_vectors: str = setting(
        "glove.6B.100d",
        "model",
        "A GloVe name, a text, .gz or .zip file, hf:MODEL_ID or its folder, or none to learn them.",
    )
    embedding_size: int = setting(
        100,
        "model",
        "Width of learned vectors, and most dimensions kept of hf: ones. A file has its own.",
        least=1,
    )
    match_features: bool = setting(
        False, "model", "Tell each token whether it occurs on the other side, and how rare it is."
    )
    word_shape: bool = setting(False, "model", "Embed each token's capitals, digits and length.")
    aligned_embedding: bool = setting(
        False, "model", "Give each token the other side's most similar words, by attention."
    )
    character_filters: int = setting(0, "model", "Filters of a character CNN; 0 for none.")
    encoder: str = setting(
        "rnn", "model", "How both sides are read; transformer is the model in --word_vectors."
    )
    cell: str = setting("gru", "model", "Cell of every sequence RNN.", choices=("lstm", "gru"))
    hidden_size: int = setting(200, "model", "Units in each direction of an RNN.", least=1)
    layers: int = setting(1, "model", "Layers of the shared encoder.", least=1)
    attention: str = setting("basic", "model", "How the context attends to the question.")
    fuse_context: bool = setting(
        True,
        "model",
        "RNNs after coattention and matching read the context too; Dong and Li print them without.",
    )
    modelling_layers: int = setting(2, "model", "RNN layers after bidirectional attention.")
    self_attention: str = setting(
        "none",
        "model",
        "How the context attends to itself; matching is Dong and Li's.",
    )
    output_layer: str = setting("dense", "model", "How starts and ends are scored.")

    context_length: int = setting(600, "training", "Most context tokens read at once.", least=4)
    question_length: int = setting(30, "training", "Tokens kept of a question.", least=1)
    max_answer_tokens: int = setting(22, "training", "Most tokens in an answer.", least=1)
    dropout: float = setting(0.15, "training", "Dropout rate.", below=1)
    dropout_sites: str = setting(
        "once",
        "training",
        "Drop RNNs' inputs and outputs and the attention output; only RNNs' inputs; or once "
        "before each RNN and each output head.",
        choices=("all", "inputs", "once"),
    )
    variational_dropout: bool = setting(False, "training", "One dropout mask for all tokens.")
    precision: str = setting(
        "auto",
        "training",
        "Arithmetic in training; auto takes bfloat16 where the hardware has it.",
        choices=("auto", "float32", "mixed_float16", "mixed_bfloat16"),
    )
    recurrence: str = setting(
        "auto",
        "session",
        "RNN implementation; auto is tuned, but stock (cuDNN) on a TensorFlow GPU. native trains "
        "fastest on a CPU, and needs a C++ compiler.",
        choices=("auto", "tuned", "stock", "native"),
    )

    vocabulary_size: int = setting(400_002, "derived", "Rows of the vector table.", least=2)
    word_pieces: bool = setting(False, "derived", "Whether the rows are word pieces.")
    no_answer: bool = setting(False, "derived", "Whether the model learns to abstain.")
    transformer_layers: int = setting(6, "derived", "Layers of the transformer.", least=1)
    transformer_heads: int = setting(12, "derived", "Attention heads in each.", least=1)
    transformer_width: int = setting(1536, "derived", "Its feed-forward width.", least=1)
    transformer_positions: int = setting(512, "derived", "Most pieces that it reads.", least=8)
    transformer_epsilon: float = setting(1e-12, "derived", "Of its layer norms.", below=1)
    commit: str = setting("", "derived", "Of the hub model that `word_vectors` names.")
    weighs_no_answer: bool = setting(
        False, "derived", "Whether logit 0 stands for no answer, even if the model never abstains."
    )
    ranks: bool = setting(False, "derived", "Whether a reader also gives a ranker's score.")
    task: str = setting("read", "derived", "What its outputs mean.", choices=TASKS)
    score_activation: str = setting("tanh", "derived", "In a ranker.", choices=("tanh", "relu"))
    pooling: str = setting(
        "cls", "derived", "How pieces become one vector.", choices=("cls", "mean", "max")
    )
    unit_vectors: bool = setting(False, "derived", "Whether an embedder's vectors have length 1.")
    question_prefix: str = setting("", "derived", "What an embedder reads before a question.")
    passage_prefix: str = setting("", "derived", "And before a passage.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))
        # A plugin's stage may read any setting.
        if all(isinstance(STAGES[kind].get(getattr(self, kind)), str) for kind in STAGES):
            self._check_combination()

    def _check_combination(self) -> None:
        usual = PRESETS[self.model].settings.get("modelling_layers", ModelSpec.modelling_layers)
        if self.modelling_layers != usual and self.attention != "bidirectional":
            raise InputError("modelling_layers applies to bidirectional attention only")
        fuses = self.attention == "coattention" or self.self_attention == "matching"
        if not self.fuse_context and not fuses:
            raise InputError("fuse_context applies to coattention and matching self-attention only")
        if self.is_transformer:
            if self.word_shape or self.aligned_embedding or self.character_filters:
                raise InputError("of the input features, a transformer takes match_features only")
            if self.tokenizer != "regexp":
                raise InputError("a transformer needs the regexp tokenizer")
        elif self.ranks:
            raise InputError("only a transformer can learn from a rank_teacher")
        elif self.task != "read":
            raise InputError(f"{TASKS[self.task]} must be a transformer")

    @property
    def is_transformer(self) -> bool:
        return self.encoder == "transformer"

    def replace(self, **settings: Any) -> Self:
        return dataclasses.replace(self, **settings)

    def check_stages(self) -> None:
        """Say that a stored run's plugin is missing, without waiting for a framework to start."""
        for kind in STAGES:
            check_stage(kind, getattr(self, kind))
