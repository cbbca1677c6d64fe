from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.errors import InputError
from qa_zoo.importing.runs import import_checkpoint
from qa_zoo.system.console import say

PATHS = "hf:MODEL_ID"


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("output_dir", None, "A new or empty folder for the run.", values)
    description = "The model learned from unanswerable questions too, as in SQuAD 2.0."
    flags.DEFINE_bool("abstain", False, description, values)


def run(values: shared.Flags, paths: list[str]) -> None:
    if len(paths) != 1:
        raise InputError("name one checkpoint: qa-zoo import hf:MODEL_ID --output_dir=O")
    shared.require(values, "output_dir")
    made = import_checkpoint(paths[0], values.output_dir, values.abstain)
    if made.config.task == "read" and not values["abstain"].present:
        say("It always answers. If it was trained to abstain, import it with --abstain.")
    print(values.output_dir)
