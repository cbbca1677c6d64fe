from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.config.presets import PRESETS
from qa_zoo.report.tables import print_table
from qa_zoo.storage.sources import PRETRAINED, READERS


def define(values: shared.Flags) -> None:
    flags.DEFINE_bool("readers", False, "List the shipped readers alone.", values)
    shared.define_json(values)


def run(values: shared.Flags) -> None:
    rows = [
        {"model": name, "paper": preset.paper or None, "architecture": preset.description}
        for name, preset in PRESETS.items()
    ]
    # Each name in the plain JSON list is one that `--model` takes.
    rows += [
        {"model": f"{PRETRAINED}:{name}", "paper": None, "architecture": description}
        for name, description in READERS.items()
        if values.readers or not values.json
    ]
    print_table(rows[len(PRESETS) :] if values.readers else rows, "json" if values.json else "text")
