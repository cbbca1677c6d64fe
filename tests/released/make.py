"""Wrote the files beside it, with the code of release ab456e5. They must never be written again.

To store those of a later release, run a copy in an empty folder, with that release on PYTHONPATH.
"""

import contextlib
import importlib
import io
import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
from absl import flags

import qa_zoo
from qa_zoo.cli import COMMANDS, main
from qa_zoo.config.presets import PRESETS

FLAGFILE = """\
# Comments as the release read them.
--model=bidaf  # the default
--cell=gru # or lstm
--hidden_size=4  # in each direction
--learning_rate=0.02 # the peak
--modelling_layers=1
--variational_dropout  # a switch
--average_decay=0.9
--batch_size=16
--context_length=48
--precision=float32
--max_steps=120
--eval_every_steps=40
--train_file=train.json
--dev_file=dev.json
--word_vectors=vectors.txt
"""
SIZES = {"hidden_size": 3, "embedding_size": 4, "vocabulary_size": 12}
KERAS_FILES = {  # with the run's, they hold every layer
    "coattention": {"model": "coattention_selfattn_gru", "output_layer": "pointer"},
    "plus": {"model": "bidaf_plus", "attention": "basic", "word_pieces": True, "no_answer": True},
}
PRINTING = [
    "models --json",
    "validate --data_file=dev.json --json",
    "stats --data_file=dev.json --json",
    "evaluate --run_dir=onnx --data_file=dev.json --decoder=all --json",
    "evaluate --predictions=record/predictions-joint.json.gz --data_file=dev.json --json",
    "predict --run_dir=onnx --data_file=dev.json --top_k=2 --json",
    "compare run record --against=record --json",
]


def command(line):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(line.split()) == 0
    return out.getvalue()


def write(name, value):
    """A line for each key."""
    lines = (f" {json.dumps(key)}: {json.dumps(entry)}" for key, entry in value.items())
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_inputs():
    from qa_zoo.data.reading import read_data

    for name, articles in (("train", 8), ("dev", 3)):
        sample = json.loads((Path(qa_zoo.__file__).parent / "sample" / f"{name}.json").read_text())
        Path(f"{name}.json").write_text(json.dumps({"data": sample["data"][:articles]}) + "\n")
    text = " ".join(f"{e.context} {e.question}" for e in read_data("train.json").examples)
    words, random = sorted(set(filter(str.isalpha, text.lower().split()))), np.random.default_rng(0)
    rows = (" ".join([word, *(f"{x:.2f}" for x in random.normal(size=8))]) for word in words)
    Path("vectors.txt").write_text("\n".join(rows) + "\n")
    Path("run.flags").write_text(FLAGFILE)
    return read_data("dev.json").examples


def keras_file(name, model):
    """Saves the model, and returns some inputs with its logits for them."""
    random = np.random.default_rng(0)
    inputs = {k: random.integers(1, 12, (1, 4, *v.shape[2:])) for k, v in model.input.items()}
    model.save(f"{name}.keras")
    return [{k: np.array(v).tolist() for k, v in part.items()} for part in (inputs, model(inputs))]


def flag_defaults(name):
    importlib.import_module(f"qa_zoo.cli.{name}").define(values := flags.FlagValues())
    return {
        flag: [values[flag].default, getattr(values[flag].parser, "enum_values", [])]
        for flag in values
    }


def shapes(preset):
    model = qa_zoo.build_model(qa_zoo.Config(preset, **SIZES))
    return {weight.path: list(weight.shape) for weight in model.weights}


examples = write_inputs()
command("grid run.flags --runs_dir=. --results_dir=records")
Path("records/run").rename("record")
Path("records").rmdir()
command("export --run_dir=run --format=compact --output_dir=compact")
command("export --run_dir=run --format=onnx --output_dir=onnx")

asked = [e.question for e in examples], [e.context for e in examples]
readers = {name: qa_zoo.Reader.load(name) for name in ("run", "compact", "onnx", "pretrained")}
answers = {name: reader.answer_batch(*asked) for name, reader in readers.items()}
write("answers.json", {name: [asdict(a) for [a] in found] for name, found in answers.items()})
write("printed.json", {line: json.loads(command(line)) for line in PRINTING})
write("flags.json", {name: flag_defaults(name) for name in COMMANDS})
write("presets.json", {name: asdict(qa_zoo.Config(name)) for name in PRESETS})
write("weight_shapes.json", {name: shapes(name) for name in PRESETS})

logits = {"run": keras_file("run", qa_zoo.load_model("run"))}
for name, settings in KERAS_FILES.items():
    model, random = qa_zoo.build_model(qa_zoo.Config(**settings, **SIZES)), np.random.default_rng(0)
    model.set_weights([random.normal(scale=0.5, size=weight.shape) for weight in model.weights])
    logits[name] = keras_file(name, model)
write("logits.json", logits)

with tempfile.TemporaryDirectory() as folder:
    copy = shutil.copytree("run", Path(folder) / "run")
    command(f"train --flagfile=run.flags --max_steps=125 --run_dir={copy}")
    weights = safetensors.numpy.load_file(copy / "weights-final.safetensors")
    safetensors.numpy.save_file(weights, "resumed.safetensors")
