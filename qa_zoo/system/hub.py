"""Which commit `hf:MODEL_ID[@REVISION]` means, and its files. `hf:FOLDER` names a folder."""

import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qa_zoo.errors import InputError
from qa_zoo.system.files import cache_dir, read_text, user_path
from qa_zoo.system.writing import write_text

PREFIX = "hf:"
# The presets' models, at fixed commits, so that a preset means the same tomorrow.
PINNED = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/ms-marco-MiniLM-L12-v2": "7b0235231ca2674cb8ca8f022859a6eba2b1c968",
}
_FILES = """
config.json model.safetensors model.safetensors.index.json model-*.safetensors
tokenizer.json tokenizer_config.json vocab.txt vocab.json merges.txt added_tokens.json
modules.json sentence_bert_config.json config_sentence_transformers.json *_Pooling/config.json
"""
_COMMIT = re.compile("[0-9a-f]{40}")
_PATIENCE, _FIRST_PATIENCE = 1.5, 30  # seconds to wait for the hub, with and without a copy at hand


def names_hub(source: object) -> bool:
    return isinstance(source, str) and source.startswith(PREFIX)


def local_folder(source: str) -> Path | None:
    name = source.removeprefix(PREFIX)
    return folder if name and (folder := user_path(name)).is_dir() else None


@dataclass(frozen=True)
class HubModel:
    model: str
    revision: str

    @classmethod
    def named(cls, source: str) -> "HubModel":
        model, _, revision = source.removeprefix(PREFIX).partition("@")
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", model):
            raise InputError(f"{source}: is neither a folder nor a model id such as hf:OWNER/NAME")
        return cls(model, revision or PINNED.get(model, "main"))

    @property
    def cache(self) -> Path:
        """Where what is made from this model is kept."""
        return cache_dir() / "hub" / self.model.replace("/", "--")

    def commit(self) -> str:
        """A branch follows the hub. Without an answer from there, it is the commit last used."""
        if _COMMIT.fullmatch(self.revision):
            return self.revision
        known, hub = self.last_used(), _client()
        try:
            url = hub.hf_hub_url(self.model, "config.json", revision=self.revision)
            found = hub.get_hf_file_metadata(url, timeout=_PATIENCE if known else _FIRST_PATIENCE)
            if not _COMMIT.fullmatch(found.commit_hash or ""):
                raise ValueError("the reply names no commit")
            return str(found.commit_hash)
        except Exception as error:  # the hub passes on those of whichever HTTP library it uses
            with suppress(Exception):  # another program may have fetched it
                place = {"revision": self.revision, "local_files_only": True}
                known = known or Path(hub.snapshot_download(self.model, **place)).name
            if not known:
                raise self._unreachable(error) from None
            return known

    def last_used(self) -> str | None:
        with suppress(InputError):
            if _COMMIT.fullmatch(commit := read_text(self._reference, regular=True)):
                return commit
        return None

    def use(self, commit: str) -> None:
        if commit not in (self.revision, self.last_used()):
            with suppress(InputError):  # a read-only cache still serves what it has
                write_text(self._reference, commit)

    def download(self, commit: str) -> Path:
        hub = _client()
        try:
            folder = hub.snapshot_download(
                self.model, revision=commit, allow_patterns=_FILES.split()
            )
        except Exception as error:
            raise self._unreachable(error) from None
        return Path(folder)

    @property
    def _reference(self) -> Path:
        return self.cache / f"{quote(self.revision, safe='')}.commit"

    def _unreachable(self, error: BaseException) -> InputError:
        """A refused certificate, say, arrives wrapped in an error about the cache."""
        line = f"{type(error).__name__}: {error.__cause__ or error}"
        return InputError(
            f"{PREFIX}{self.model}: cannot be fetched ({textwrap.shorten(line, 200)}); check the "
            f"name and try again, or name a folder that holds its files, as {PREFIX}FOLDER"
        )


def model_files(source: str) -> tuple[Path, str]:
    """The folder, downloaded if need be, and its commit. A folder of the user's has none."""
    if folder := local_folder(source):
        return folder, ""
    model = HubModel.named(source)
    folder = model.download(commit := model.commit())
    model.use(commit)
    return folder, commit


def _client() -> Any:
    import huggingface_hub.constants

    # The variable that `qa_zoo` sets comes too late for a program that imported the client first.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    return huggingface_hub
