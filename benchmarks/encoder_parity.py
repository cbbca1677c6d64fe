"""Our transformer against Transformers' on real text: the same pieces, and the same hidden states.

pip install torch transformers
python benchmarks/encoder_parity.py [--model=MODEL_ID --data_file=F]
"""

import argparse
import random

import numpy as np

from qa_zoo import Config, build_model
from qa_zoo.data.splits import read_labelled
from qa_zoo.text.features import Corpus
from qa_zoo.text.vocabulary import RESERVED_ROWS
from qa_zoo.training.inputs import starting_point


def main():
    import torch
    from transformers import AutoModel, AutoTokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    parser.add_argument("--data_file", default="squad")
    parser.add_argument("--questions", type=int, default=50)
    arguments = parser.parse_args()
    examples = [e for e in read_labelled(arguments.data_file, False) if len(e.context) < 1200]
    examples = random.Random(0).sample(examples, arguments.questions)

    config = Config("minilm", word_vectors=f"hf:{arguments.model}")
    ours = build_model(config, load_vectors=True)
    config, vocabulary, _ = starting_point(config, [])
    last = ours.get_layer(f"encoder_{config.transformer_layers - 1}")
    ours = type(ours)(ours.input, last.output)
    corpus = Corpus(
        [text for e in examples for text in (e.question, e.context)], config, vocabulary
    )
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    theirs = AutoModel.from_pretrained(arguments.model).eval()

    errors = []
    for e in examples:
        inputs = corpus.inputs([corpus[e.question].forms], [corpus[e.context].forms])
        encoded = tokenizer(e.question, e.context, return_tensors="pt")
        if np.array_equal(inputs["piece_ids"] - RESERVED_ROWS, encoded["input_ids"].numpy()):
            with torch.inference_mode():
                expected = theirs(**encoded).last_hidden_state.numpy()
            errors.append(np.abs(np.asarray(ours(inputs)) - expected).max())
    print(f"{len(errors)} of {len(examples)} pairs have the same pieces.")
    print(f"Their last hidden states differ by at most {max(errors):.1e}.")


if __name__ == "__main__":
    main()
