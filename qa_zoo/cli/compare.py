from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum, read_labelled, read_splits
from qa_zoo.errors import InputError
from qa_zoo.report.results import result_rows
from qa_zoo.report.systems import System, open_systems
from qa_zoo.report.tables import FORMATS, print_table
from qa_zoo.storage.runs import PRETRAINED
from qa_zoo.system.console import say
from qa_zoo.system.files import user_path

PATHS = "RUN..."


def define(values: shared.Flags) -> None:
    description = "Score everything on this data. Default: each run's own dev data."
    flags.DEFINE_string("data_file", None, description, values)
    description = "Test each F1 against this one's, given by its path or its name in the table."
    flags.DEFINE_string("against", None, description, values)
    flags.DEFINE_enum("format", "text", FORMATS, "How to print the table.", values)
    shared.define_json(values)
    shared.define_html(values, "the table, charts, error classes and disagreements")
    shared.define_weights(values)


def run(values: shared.Flags, paths: list[str]) -> None:
    if not paths:
        raise InputError("name at least one run, record or predictions file: qa-zoo compare RUN...")
    shared.check_output(values.html, values.data_file, values.against, *paths, flag="html")
    systems = open_systems(paths, values.weights)
    against = _chosen(values.against, systems, values.weights) if values.against else None
    warnings, examples = [], []
    if len({system.data.get("dev_file") for system in systems if system.config}) > 1:
        warnings = ["These runs were scored on different dev data; --data_file scores them on one."]
    files = [system for system in systems if not system.config]
    if values.data_file:
        warnings, examples = [], read_labelled(values.data_file, strict=False)
    elif (values.html or files) and not warnings:
        examples = _own_dev_data(systems)
    if files and not examples:
        raise InputError(f"{files[0].path}: a predictions file needs --data_file to be scored on")
    if values.html and not examples:
        warnings.append("Scores by question, error classes and examples need --data_file.")
    for system in systems if examples else ():
        system.score(examples)

    rows = result_rows(systems, against)
    for warning in warnings:
        say(f"warning: {warning}")
    if values.html:
        from qa_zoo.report.comparison_page import write_comparison_page

        write_comparison_page(values.html, systems, rows, examples, against, warnings)
    print_table(rows, "json" if values.json else values.format)


def _chosen(name: str, systems: list[System], weights: str | None) -> System:
    """The system of that name or path, which joins the table if it isn't in it."""
    for system in systems:
        if system.name == name or system.path.resolve() == user_path(name).resolve():
            return system
    if name != PRETRAINED and not user_path(name).exists():
        raise InputError(f"--against={name} is not a path or one of the names in the table")
    systems.insert(0, System.open(name, weights))
    return systems[0]


def _own_dev_data(systems: list[System]) -> list[Example]:
    """The data that the runs were scored on, if it is still where one of them found it."""
    for system in systems:
        if (config := system.config) and system.articles:
            try:
                if config.dev_file:
                    examples = read_labelled(config.dev_file, strict=False)
                else:
                    _, examples = read_splits(config.train_file, "", strict=False)
            except InputError:
                continue
            if checksum(examples) == system.data["dev_file"]:
                return examples
    return []
