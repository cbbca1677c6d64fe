from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.data.downloads import resolve_data
from qa_zoo.data.formats.squad import to_squad
from qa_zoo.data.reading import read_data
from qa_zoo.data.validation import report
from qa_zoo.system.console import one_line, print_json
from qa_zoo.system.writing import check_output, write_json

_SHOWN = 10


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("data_file", None, "The file to check.", values)
    flags.DEFINE_string("output_file", None, "Write the data here as clean SQuAD JSON.", values)
    shared.define_strict(values)
    shared.define_json(values)


def run(values: shared.Flags) -> None:
    shared.require(values, "data_file")
    check_output(values.output_file, values.data_file)
    dataset = read_data(resolve_data(values.data_file, "dev"), strict=values.strict)
    if values.output_file:
        write_json(values.output_file, to_squad(dataset.examples))
    found = report(dataset)
    if values.json:
        print_json(found)
        return
    details, warnings = found.pop("details"), found.pop("warnings")
    for kind, count in found.items():
        print(f"{kind}: {count:,}")
        for finding in details.get(kind, [])[:_SHOWN]:
            print(one_line(f"  {finding['id']}: {finding['reason']}"))
        if (more := len(details.get(kind, [])) - _SHOWN) > 0:
            print(f"  and {more:,} more; --json lists them all")
    for warning in warnings:
        print(one_line(f"warning: {warning}"))
