from qa_zoo.cli import flags as shared
from qa_zoo.config.presets import PRESETS
from qa_zoo.report.tables import print_table


def define(values: shared.Flags) -> None:
    shared.define_json(values)


def run(values: shared.Flags) -> None:
    rows = [
        {"model": name, "paper": preset.paper or None, "architecture": preset.description}
        for name, preset in PRESETS.items()
    ]
    print_table(rows, "json" if values.json else "text")
