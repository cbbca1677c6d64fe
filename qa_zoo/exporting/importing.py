"""The way in: a BERT or DistilBERT question-answering checkpoint as a run folder."""

from pathlib import Path

import numpy as np

from qa_zoo.config import Config
from qa_zoo.data.vectors.checkpoints import read_checkpoint
from qa_zoo.data.vectors.pieces import names_encoder
from qa_zoo.errors import InputError
from qa_zoo.storage.progress import Progress
from qa_zoo.storage.runs import Run
from qa_zoo.storage.tensors import write_arrays
from qa_zoo.system.files import user_path
from qa_zoo.system.writing import new_folder


def import_checkpoint(source: str, output_dir: str | Path, abstain: bool = False) -> None:
    """The logits are always measured against the checkpoint's own "no answer", which is [CLS].
    `abstain` says that it was trained to use that, which its files don't tell."""
    if not names_encoder(source):
        raise InputError(f"{source}: expected hf:MODEL_ID, or a folder with such a model's files")
    with new_folder(user_path(output_dir)) as folder:
        vocabulary, table, weights, sizes, head = read_checkpoint(source)
        if head is None or head.shape != (2, table.shape[1]):
            raise InputError(
                f"{source} has no question-answering head; to train one, use "
                f"qa-zoo train --model=minilm --word_vectors={source}"
            )
        # A token is [first piece; last piece]. Starts read the one, and ends the other.
        start, end, nothing = head[0], head[1], np.zeros_like(head[0])
        weights["start/kernel"] = np.concatenate([start, nothing])[:, None]
        weights["end/kernel"] = np.concatenate([nothing, end])[:, None]
        preset, room = Config("minilm"), sizes["transformer_positions"] - 3
        question_length = min(preset.question_length, room // 4)
        config = preset.resolve().replace(
            word_vectors=source,
            match_features=False,
            no_answer=abstain,
            vocabulary_size=len(vocabulary),
            question_length=question_length,
            context_length=min(preset.context_length, room - question_length),
            dev_file="none",
            **sizes,
        )
        run = Run(folder, Run(folder, config, {}).portable_config(), {})
        run.write_settings()
        run.write_vocabulary(vocabulary)
        run.write_vectors(table)
        write_arrays(run.weights_file("final"), weights)
        parameters = sum(array.size for array in weights.values())
        run.write_progress(Progress(finished=True, parameters=parameters))
