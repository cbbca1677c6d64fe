import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from absl import flags

from qa_zoo.cli import dispatch
from qa_zoo.cli import flags as shared
from qa_zoo.data.reading import read_data
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.system.console import say

_SAMPLE = Path(__file__).parents[1] / "sample"
_MODELS = ("bidaf", "coattention_gru")
_SMALL = (
    "--word_vectors=none --embedding_size=32 --hidden_size=32 --batch_size=16 "
    "--learning_rate=0.005 --max_steps=300 --eval_every_steps=100"
)
_QUESTION = "What causes the tides?"
_PASSAGE = (
    "Tides are the rise and fall of the sea, caused mainly by the gravity of the Moon. "
    "Most coasts see two high tides a day."
)


def define(values: shared.Flags) -> None:
    description = "Keep the runs and the export in this new folder. Default: keep nothing."
    flags.DEFINE_string("output_dir", None, description, values)


def run(values: shared.Flags) -> None:
    with ExitStack() as stack:
        folder = Path(values.output_dir or stack.enter_context(tempfile.TemporaryDirectory()))
        if folder.is_file() or any(folder.glob("*")):
            raise InputError(f"{folder} exists and is not empty; choose another --output_dir")
        _tour(folder)


def _tour(folder: Path) -> None:
    dev = _SAMPLE / "dev.json"
    data = [f"--train_file={_SAMPLE / 'train.json'}", f"--dev_file={dev}"]
    runs = [folder / model for model in _MODELS]
    for run_dir in runs:
        _show("train", f"--model={run_dir.name}", *data, f"--run_dir={run_dir}", *_SMALL.split())
        if not Run.open(run_dir).progress().finished:  # training took the Ctrl-C
            raise KeyboardInterrupt
    first = f"--run_dir={runs[0]}"
    _show("evaluate", first, f"--data_file={dev}", "--decoder=all")
    _show("export", first, f"--output_dir={folder / 'saved_model'}")
    _show("compare", *map(str, runs))
    print("The sample is tiny and model-written: scores on it show the workflow, not quality.")
    example = read_data(dev).examples[0]
    _show("predict", first, f"--question={example.question}", f"--context={example.context}")
    print("The pretrained reader, which learned from SQuAD, needs no run folder:")
    _show("predict", f"--question={_QUESTION}", f"--context={_PASSAGE}")


def _show(*arguments: str) -> None:
    sys.stdout.flush()
    say("")
    say(f"$ qa-zoo {shlex.join(arguments)}")
    dispatch(list(arguments))
