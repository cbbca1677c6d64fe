from pathlib import Path

from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.errors import InputError
from qa_zoo.exporting.compact import write_compact
from qa_zoo.storage.runs import Run
from qa_zoo.system import framework
from qa_zoo.system.console import say
from qa_zoo.system.files import user_path
from qa_zoo.system.writing import new_folder


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("output_dir", None, "A new or empty folder for the export.", values)
    flags.DEFINE_enum(
        "format",
        "saved_model",
        ["saved_model", "onnx", "compact"],
        "A SavedModel, a folder for ONNX Runtime, or a small run folder with no checkpoint.",
        values,
    )
    flags.DEFINE_enum("quantize", None, ["int8"], "Round an ONNX export's weights.", values)
    shared.define_reader(values)


def run(values: shared.Flags) -> None:
    shared.require(values, "output_dir")
    shared.check_threshold(values)
    for name, form in (("quantize", "onnx"), ("no_answer_threshold", "saved_model")):
        if values[name].present and values.format != form:
            raise InputError(f"--{name} goes with --format={form}")
    source = Run.open(values.run_dir)
    if values.max_answer_tokens:
        config = source.config.replace(max_answer_tokens=values.max_answer_tokens)
        source = Run(source.path, config, source.data)
    with new_folder(user_path(values.output_dir)) as folder:
        if values.format == "compact":
            write_compact(source, values.weights, folder)
        elif framework.start() != "tensorflow":
            raise InputError("exporting needs the TensorFlow back end; unset KERAS_BACKEND")
        elif values.format == "onnx":
            _onnx(source, values, folder)
        else:
            _saved_model(source, values, folder)
    print(values.output_dir)


def _onnx(source: Run, values: shared.Flags, folder: Path) -> None:
    try:
        from qa_zoo.exporting.onnx_folder import write_onnx
    except ModuleNotFoundError as error:
        raise InputError(f"ONNX export needs the onnx extra: pip install {error.name}") from None
    write_onnx(source, values.weights, folder, int8=values.quantize == "int8")


def _saved_model(source: Run, values: shared.Flags, folder: Path) -> None:
    from qa_zoo.exporting.saved_model import write_saved_model

    write_saved_model(source, values.weights, folder, values.no_answer_threshold)
    if source.config.tokenizer != "regexp":
        say(
            "The Treebank tokenizer cannot run inside a graph, so this export has only the "
            "token-level signature, `logits`."
        )
