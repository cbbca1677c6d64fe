from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.errors import InputError
from qa_zoo.exporting.ensembles import write_ensemble

PATHS = "RUN..."


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("output_dir", None, "A new or empty folder for the ensemble.", values)
    description = "Each run's weight in the mean, such as 1,2. Default: equal."
    flags.DEFINE_list("shares", None, description, values)
    description = "The cheapest member answers alone when its score is above this."
    flags.DEFINE_float("sure_above", None, description, 0, 1, values)
    description = "Labelled data on which to score it and calibrate its confidence."
    flags.DEFINE_string("data_file", None, description, values)
    shared.define_plugin(values)


def run(values: shared.Flags, paths: list[str]) -> None:
    shared.require(values, "output_dir")
    try:
        shares = [float(share) for share in values.shares or ()]
    except ValueError:
        raise InputError("--shares takes numbers, such as --shares=1,2") from None
    write_ensemble(paths, values.output_dir, shares, values.sure_above, values.data_file)
    print(values.output_dir)
