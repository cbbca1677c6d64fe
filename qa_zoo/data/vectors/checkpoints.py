"""A BERT or DistilBERT checkpoint of Hugging Face's, under the zoo's names and without PyTorch."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from qa_zoo.data.vectors.pieces import encoder_files, read_json_object, read_piece_list
from qa_zoo.errors import InputError
from qa_zoo.system.files import naming
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.text.wordpiece import FIRST, SEPARATOR

_UNKNOWN = "[UNK]"
# By model type: the keys of config.json, the prefix of a block, and the parts of one.
_SIZES = {
    "bert": ("num_hidden_layers", "num_attention_heads", "hidden_act"),
    "distilbert": ("n_layers", "n_heads", "activation"),
}
_BLOCK = {"bert": "encoder.layer", "distilbert": "transformer.layer"}
_PARTS = {
    "query": {"bert": "attention.self.query", "distilbert": "attention.q_lin"},
    "key": {"bert": "attention.self.key", "distilbert": "attention.k_lin"},
    "value": {"bert": "attention.self.value", "distilbert": "attention.v_lin"},
    "mix": {"bert": "attention.output.dense", "distilbert": "attention.out_lin"},
    "attention_norm": {"bert": "attention.output.LayerNorm", "distilbert": "sa_layer_norm"},
    "widen": {"bert": "intermediate.dense", "distilbert": "ffn.lin1"},
    "narrow": {"bert": "output.dense", "distilbert": "ffn.lin2"},
    "output_norm": {"bert": "output.LayerNorm", "distilbert": "output_layer_norm"},
}


class Checkpoint(NamedTuple):
    """`table` has the vocabulary's rows, and `settings` are the sizes, by `Config`'s names. `head`
    is the (2, D) that scores starts and ends, if the checkpoint was trained to answer questions."""

    vocabulary: Vocabulary
    table: np.ndarray
    weights: dict[str, np.ndarray]
    settings: dict[str, int]
    head: np.ndarray | None


def read_checkpoint(source: str) -> Checkpoint:
    """`source` is `hf:MODEL_ID` or a folder."""
    [config_file] = encoder_files(source, "config.json")
    described = read_json_object(config_file)
    kind = _model_type(source, described)
    vocabulary_file, tokenizer_file, weights_file = encoder_files(
        source, "vocab.txt", "tokenizer_config.json", "model.safetensors"
    )
    pieces, piece_kind = read_piece_list(vocabulary_file, tokenizer_file)
    for piece in {_UNKNOWN, FIRST, SEPARATOR} - set(pieces):
        raise InputError(f"{vocabulary_file}: has no {piece}; expected BERT's WordPiece vocabulary")
    tensors = _read_tensors(weights_file)
    try:
        layers, heads = (int(described[key]) for key in _SIZES[kind][:2])
        words, weights = (
            tensors["embeddings.word_embeddings.weight"],
            _weights(tensors, kind, layers),
        )
        width = len(weights["encoder_0/widen/bias"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{source}: is not a whole {kind} model ({error} is amiss)") from None
    if len(words) < len(pieces) or heads < 1 or words.shape[1] % heads:
        raise InputError(f"{source}: its vocabulary, weights and config.json do not fit together")
    table = np.vstack([0 * words[0], words[pieces.index(_UNKNOWN)], words[: len(pieces)]])
    settings = {
        "embedding_size": words.shape[1],
        "transformer_layers": layers,
        "transformer_heads": heads,
        "transformer_width": width,
        "transformer_positions": len(weights["pair/position"]),
    }
    head = tensors.get("qa_outputs.weight")
    return Checkpoint(Vocabulary(pieces, piece_kind), table, weights, settings, head)


def _model_type(source: str, described: dict[str, Any]) -> str:
    kind = str(described.get("model_type"))
    if kind not in _SIZES:
        raise InputError(f"{source}: its architecture is {kind}; expected bert or distilbert")
    usual = {
        _SIZES[kind][2]: "gelu",
        "position_embedding_type": "absolute",
        "layer_norm_eps": 1e-12,
    }
    for key, value in usual.items():
        if described.get(key, value) != value:
            raise InputError(f"{source}: its {key} is {described[key]}; expected {value}")
    return kind


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)

    def plain(name: str) -> str:
        name = re.sub(r"^(distil)?bert\.", "", name)
        return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))  # older names

    with naming(path):
        try:
            with safe_open(path, framework="numpy") as file:
                names = file.keys()
                return {plain(name): file.get_tensor(name).astype(np.float32) for name in names}
        except (SafetensorError, TypeError) as error:
            raise InputError(f"is not a readable safetensors file ({error})") from None


def _weights(tensors: dict[str, np.ndarray], kind: str, layers: int) -> dict[str, np.ndarray]:
    positions = tensors["embeddings.position_embeddings.weight"]
    # DistilBERT does not tell the sides apart.
    sides = tensors.get("embeddings.token_type_embeddings.weight", 0 * positions)
    weights = {
        "pair/position": positions,
        "pair/side": np.resize(sides, (2, positions.shape[1])),
        "pair/norm/gamma": tensors["embeddings.LayerNorm.weight"],
        "pair/norm/beta": tensors["embeddings.LayerNorm.bias"],
    }
    for index in range(layers):
        parts = {
            part: [tensors[f"{_BLOCK[kind]}.{index}.{name[kind]}.{x}"] for x in ("weight", "bias")]
            for part, name in _PARTS.items()
        }
        three = [parts.pop(part) for part in ("query", "key", "value")]
        parts["qkv"] = [np.concatenate(arrays) for arrays in zip(*three, strict=True)]
        for part, (weight, bias) in parts.items():
            first, second = ("gamma", "beta") if part.endswith("norm") else ("kernel", "bias")
            weights[f"encoder_{index}/{part}/{first}"] = weight.T
            weights[f"encoder_{index}/{part}/{second}"] = bias
    return weights
