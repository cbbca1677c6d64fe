from absl import flags

from qa_zoo.cli.flags import Flags
from qa_zoo.config.settings import SETTINGS, Config
from qa_zoo.training.session import train

_DEFINE = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple[str, ...]: flags.DEFINE_multi_string,
}


def define(values: Flags) -> None:
    """One flag a setting. None has a default of its own: that is the preset's."""
    for name, field in SETTINGS.items():
        if field.metadata["group"] != "derived":
            choices = field.metadata["choices"]
            description = f"<{'|'.join(choices)}>: " * bool(choices) + field.metadata["description"]
            _DEFINE[field.type](name, None, description, flag_values=values)  # type: ignore


def to_config(values: Flags) -> Config:
    return Config(**{name: getattr(values, name) for name in values if values[name].present})


def run(values: Flags) -> None:
    print(train(to_config(values)))
