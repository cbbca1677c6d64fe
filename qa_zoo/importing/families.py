"""What each family of checkpoints calls its sizes and its weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Family:
    sizes: Mapping[str, str]  # config.json's key for each of our settings
    activation: str  # its key for the feed-forward layers'
    block: str
    parts: Mapping[str, str]  # of a block, by our names
    classifier: tuple[str, str, str]  # its hidden layer, that layer's activation, and its output
    counts_from_padding: bool = False  # positions begin after the padding piece's id


_BERT = Family(
    sizes={
        "embedding_size": "hidden_size",
        "transformer_layers": "num_hidden_layers",
        "transformer_heads": "num_attention_heads",
        "transformer_width": "intermediate_size",
    },
    activation="hidden_act",
    block="encoder.layer",
    parts={
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "mix": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "widen": "intermediate.dense",
        "narrow": "output.dense",
        "output_norm": "output.LayerNorm",
    },
    classifier=("pooler.dense", "tanh", "classifier"),
)
_DISTILBERT = Family(
    sizes={
        "embedding_size": "dim",
        "transformer_layers": "n_layers",
        "transformer_heads": "n_heads",
        "transformer_width": "hidden_dim",
    },
    activation="activation",
    block="transformer.layer",
    parts={
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "mix": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "widen": "ffn.lin1",
        "narrow": "ffn.lin2",
        "output_norm": "output_layer_norm",
    },
    classifier=("pre_classifier", "relu", "classifier"),
)
_ROBERTA = replace(
    _BERT, classifier=("classifier.dense", "tanh", "classifier.out_proj"), counts_from_padding=True
)

FAMILIES = {"bert": _BERT, "distilbert": _DISTILBERT, "roberta": _ROBERTA, "xlm-roberta": _ROBERTA}
