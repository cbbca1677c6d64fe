"""Every model of the zoo, as the settings in which it differs from the defaults in `Settings`.

Those defaults are the CS224n winter 2018 starter code's, on which both papers build.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

DECODERS = ("argmax", "constrained", "beam", "joint")


@dataclass(frozen=True)
class Published:
    """A paper's official-script score for a model, and the split and decoder behind it."""

    exact_match: float
    f1: float
    measure: str


@dataclass(frozen=True)
class Preset:
    paper: str
    description: str
    settings: Mapping[str, Any]
    published: Published | None = None
    decoder: str = "joint"  # the one behind the paper's figures


def _clary(description: str, published: Published | None = None, **settings: Any) -> Preset:
    table_1 = {"dropout": 0.2, "batch_size": 80, "hidden_size": 100, "context_length": 350}
    model = {"cell": "lstm", "attention": "bidirectional", "output_layer": "lstm"}
    return Preset("Clary", description, table_1 | model | settings, published, "argmax")


def _dong_li(description: str, exact_match: float, f1: float, **settings: Any) -> Preset:
    published = Published(exact_match, f1, "dev")
    return Preset("Dong and Li", description, settings, published, "constrained")


_LSTM2: dict[str, Any] = {"cell": "lstm", "layers": 2}
_MINILM: dict[str, Any] = {
    "encoder": "transformer",
    "word_vectors": "hf:cross-encoder/ms-marco-MiniLM-L6-v2",
    "embedding_size": 384,
    "match_features": True,
    "cell": "lstm",
    "hidden_size": 96,
    "attention": "none",
    "output_layer": "linear",
    "dropout": 0.0,
    "dropout_sites": "inputs",
    "context_length": 300,
    "question_length": 50,
    "batch_size": 24,
    "learning_rate": 0.00015,
    "schedule": "cosine",
    "warmup": 0.05,
    "adam_beta_2": 0.98,
    "weight_decay": 0.01,
    "max_gradient_norm": 1.0,
    "vocabulary_size": 30_524,
    "word_pieces": True,
}

PRESETS: Mapping[str, Preset] = {
    "bidaf": _clary(
        "BiLSTM, bidirectional attention, 2-layer modelling, LSTM output layer",
        Published(63.831, 73.673, "test"),
    ),
    # Clary scores these two against the first gold answer only, which doesn't compare with ours.
    "bidaf_dense": _clary("bidaf with the dense output layer", output_layer="dense"),
    "bidaf_gru": _clary("bidaf with GRU cells", cell="gru"),
    "baseline": _dong_li("1-layer GRU, basic attention", 34.361, 43.341),
    "basic_lstm2": _dong_li("2-layer LSTM, basic attention", 39.612, 48.279, **_LSTM2),
    "coattention_gru": _dong_li(
        "1-layer GRU, coattention", 56.547, 68.569, attention="coattention"
    ),
    "coattention_lstm2": _dong_li(
        "2-layer LSTM, coattention", 62.857, 73.488, attention="coattention", **_LSTM2
    ),
    "coattention_selfattn_gru": _dong_li(
        "coattention_gru with self-attention",
        58.821,
        69.578,
        attention="coattention",
        self_attention="matching",
    ),
    "coattention_selfattn_lstm2": _dong_li(
        "coattention_lstm2 with self-attention",
        62.233,
        72.664,
        attention="coattention",
        self_attention="matching",
        **_LSTM2,
    ),
    "coattention_pointer_lstm2": _dong_li(
        "coattention_lstm2 with the pointer-network output layer",
        62.498,
        73.057,
        attention="coattention",
        output_layer="pointer",
        **_LSTM2,
    ),
    "bidaf_plus": Preset(
        "",
        "BiDAF with word-piece vectors, input features and residual self-attention",
        {
            "word_vectors": "hf:sentence-transformers/all-MiniLM-L6-v2",
            "embedding_size": 384,
            "match_features": True,
            "word_shape": True,
            "aligned_embedding": True,
            "character_filters": 48,
            "cell": "lstm",
            "hidden_size": 96,
            "attention": "bidirectional",
            "modelling_layers": 0,
            "self_attention": "residual",
            "output_layer": "stacked",
            "dropout": 0.2,
            "variational_dropout": True,
            "dropout_sites": "inputs",
            "context_length": 400,
            "question_length": 50,
            "batch_size": 96,
            "optimizer": "muon",
            "learning_rate": 0.004,
            "schedule": "cosine",
            "warmup": 0.04,
            "adam_beta_2": 0.98,
            "weight_decay": 0.05,
        },
    ),
    "minilm": Preset(
        "",
        "A pretrained six-layer transformer that reads question and context together",
        _MINILM,
    ),
    "minilm12": Preset(
        "",
        "The same with twelve layers",
        _MINILM
        | {
            "word_vectors": "hf:cross-encoder/ms-marco-MiniLM-L12-v2",
            "transformer_layers": 12,
            "learning_rate": 0.0001,
        },
    ),
}
