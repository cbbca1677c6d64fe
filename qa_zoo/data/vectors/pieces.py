"""Word-piece vectors from the input table of a Hugging Face encoder, read without PyTorch."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from qa_zoo.errors import InputError
from qa_zoo.system.files import naming, parse_json, read_text, user_path
from qa_zoo.text.vocabulary import Vocabulary

# The presets' models, at fixed commits, so that a preset means the same tomorrow.
PINNED = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}

_FILES = ("vocab.txt", "tokenizer_config.json", "model.safetensors")
_TABLE = "word_embeddings.weight"


def names_encoder(source: str) -> bool:
    return source.startswith("hf:") or user_path(source).is_dir()


def read_pieces(source: str, dimensions: int) -> tuple[Vocabulary, np.ndarray]:
    """The pieces of `hf:MODEL_ID` or a folder, and their centred vectors, reduced by PCA."""
    vocabulary_file, settings_file, weights_file = encoder_files(source, *_FILES)
    pieces, kind = read_piece_list(vocabulary_file, settings_file)
    table = _read_table(weights_file)
    if len(table) < len(pieces):
        raise InputError(f"{source}: {len(pieces):,} pieces but only {len(table):,} vectors")

    rows = {p: row for row, p in enumerate(pieces) if not (p.startswith("[") and p.endswith("]"))}
    table = table[list(rows.values())].astype(np.float64)
    table -= table.mean(axis=0)
    if dimensions < table.shape[1]:
        axes = np.linalg.eigh(table.T @ table).eigenvectors[:, ::-1][:, :dimensions]
        table = table @ (axes * np.sign(axes.sum(axis=0)))  # an axis's sign is otherwise arbitrary
    return Vocabulary(list(rows), kind), table.astype(np.float32)


def read_piece_list(vocabulary_file: Path, settings_file: Path) -> tuple[list[str], str]:
    """The pieces in order, and the kind of `Vocabulary` that they make."""
    pieces = read_text(vocabulary_file).replace("\r\n", "\n").removesuffix("\n").split("\n")
    folded = read_json_object(settings_file).get("do_lower_case", True)
    return pieces, "folded_pieces" if folded else "cased_pieces"


def read_json_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with naming(path):
        _, values = next(parse_json(text), (0, None))
        if not isinstance(values, dict):
            raise InputError("expected a JSON object")
        return values


def encoder_files(source: str, *files: str) -> list[Path]:
    """These files of `hf:MODEL_ID[@REVISION]`, downloaded if need be, or of a folder."""
    name = source.removeprefix("hf:")
    if (folder := user_path(name)).is_dir():
        return [folder / file for file in files]
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise InputError("hf: vectors need the hf extra: pip install huggingface-hub") from None
    model, _, named = name.partition("@")
    revision = named or PINNED.get(model)
    try:
        cached = [try_to_load_from_cache(model, file, revision=revision) for file in files]
        if all(isinstance(path, str) for path in cached):  # no waiting for the network to resume
            return [Path(path) for path in cached]
        return [Path(hf_hub_download(model, file, revision=revision)) for file in files]
    except Exception as error:  # the hub passes on those of whichever HTTP library it uses
        raise InputError(
            f"hf:{name}: cannot fetch {', '.join(files)} ({_first_cause(error)}); try again, or "
            "give --word_vectors a local folder that holds them"
        ) from None


def _first_cause(error: BaseException) -> str:
    """A refused certificate, say, arrives wrapped in an error about the cache."""
    cause = error.__cause__ or error
    line = " ".join(str(cause).split())
    return textwrap.shorten(f"{type(error).__name__}: {line}", 200, placeholder=" ...")


def _read_table(path: Path) -> np.ndarray:
    with naming(path):
        try:
            with safe_open(path, framework="numpy") as file:
                for name in file.keys():  # noqa: SIM118 (not a dict)
                    if name.endswith(_TABLE):
                        return file.get_tensor(name)
        except (SafetensorError, TypeError) as error:
            raise InputError(f"is not a readable safetensors file ({error})") from None
        raise InputError(f"has no {_TABLE}; expected a BERT-like encoder")
