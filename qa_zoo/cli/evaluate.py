import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from absl import flags
from rich.progress import track

from qa_zoo import metrics
from qa_zoo.answering.evaluation import evaluate
from qa_zoo.answering.loading import open_model
from qa_zoo.cli import flags as shared
from qa_zoo.config.presets import DECODERS
from qa_zoo.data.examples import Example
from qa_zoo.data.reading import read_predictions
from qa_zoo.data.splits import read_labelled
from qa_zoo.errors import InputError
from qa_zoo.report.tables import print_table
from qa_zoo.storage.runs import Run
from qa_zoo.system.console import say, stderr
from qa_zoo.system.writing import write_json

T = TypeVar("T")

_NEED_A_MODEL = (
    "run_dir weights decoder beam_size truncate max_answer_tokens no_answer_threshold output_file"
)


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("data_file", None, "Labelled data: a file, squad or squad2.", values)
    shared.define_reader(values)
    flags.DEFINE_string("predictions", None, "Score this file in place of a run.", values)
    flags.DEFINE_enum("decoder", "joint", [*DECODERS, "all"], "How a span is chosen.", values)
    flags.DEFINE_integer("beam_size", 5, "Starts and ends that beam pairs up.", 1, None, values)
    flags.DEFINE_bool("truncate", False, "Cut long contexts, as the papers did.", values)
    flags.DEFINE_string(
        "output_file",
        None,
        "Write the predictions here. With --decoder=all, joint's go here and the others' beside "
        "it, as NAME-DECODER.json.",
        values,
    )
    shared.define_strict(values)
    shared.define_json(values)


def run(values: shared.Flags) -> None:
    shared.require(values, "data_file")
    for path in _output_files(values).values():
        shared.check_output(str(path), values.data_file)
    examples = read_labelled(values.data_file, values.strict)
    score = _score_run if values.predictions is None else _score_file
    scores = score(values, examples)
    if values.json:
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values())), indent=1))
        return
    keys = next(iter(scores.values()))
    if "exact" in keys:  # SQuAD 2.0's many keys read better down the page
        rows = [{"": key, **{name: scores[name][key] for name in scores}} for key in keys]
    else:
        rows = [{"": name, **found} for name, found in scores.items()]
    print_table(rows)


def _score_file(values: shared.Flags, examples: list[Example]) -> dict[str, dict[str, float]]:
    for name in _NEED_A_MODEL.split():
        if values[name].present:
            raise InputError(f"--{name} needs a model, and cannot be used with --predictions")
    predictions = read_predictions(values.predictions)
    if missing := sum(example.id not in predictions for example in examples):
        say(f"{missing:,} of {len(examples):,} questions have no prediction and score 0.")
    return {Path(values.predictions).name: metrics.score(examples, predictions)}


def _score_run(values: shared.Flags, examples: list[Example]) -> dict[str, dict[str, float]]:
    shared.check_threshold(values)
    inference = open_model(Run.open(values.run_dir), values.weights)
    logits = inference.logits(((e.question, e.context) for e in examples), values.truncate)
    results = evaluate(
        examples,
        with_progress(logits, len(examples)),
        max_answer_tokens=values.max_answer_tokens or inference.config.max_answer_tokens,
        can_abstain=inference.config.no_answer,
        decoders=DECODERS if values.decoder == "all" else [values.decoder],
        beam_size=values.beam_size,
        no_answer_threshold=values.no_answer_threshold,
    )
    for decoder, path in _output_files(values).items():
        write_json(path, results[decoder].predictions)
    return {decoder: result.scores for decoder, result in results.items()}


def _output_files(values: shared.Flags) -> dict[str, Path]:
    if values.output_file is None:
        return {}
    path = Path(values.output_file)
    if values.decoder != "all":
        return {values.decoder: path}
    stem, dot, endings = path.name.partition(".")
    beside = {name: path.parent / f"{stem}-{name}{dot}{endings}" for name in DECODERS}
    return beside | {"joint": path}


def with_progress(items: Iterable[T], total: int) -> Iterator[T]:
    if stderr.is_terminal:
        items = track(items, "Reading", total, console=stderr, transient=True)
    return iter(items)
