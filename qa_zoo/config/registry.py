"""The stages of a model by name. Built-in stages and those of users' plugins are alike here."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from qa_zoo.errors import InputError
from qa_zoo.system import framework
from qa_zoo.system.files import user_path

Stage = Callable[..., Any]
S = TypeVar("S", bound=Stage)

# In the order in which a model runs them. A built-in stage is named by its import path until a
# model is built, so that settings can be checked without Keras.
STAGES: dict[str, dict[str, Stage | str]] = {
    "encoder": {
        "rnn": "qa_zoo.models.encoder:encode",
        "transformer": "qa_zoo.models.transformer:encode_together",
    },
    "attention": {
        "basic": "qa_zoo.models.coattention:basic_attention",
        "bidirectional": "qa_zoo.models.bidaf:attention_flow",
        "coattention": "qa_zoo.models.coattention:coattention",
        "none": "qa_zoo.models.stages:unchanged",
    },
    "self_attention": {
        "none": "qa_zoo.models.stages:unchanged",
        "matching": "qa_zoo.models.coattention:matching_self_attention",
        "residual": "qa_zoo.models.plus:residual_self_attention",
    },
    "output_layer": {
        "dense": "qa_zoo.models.coattention:dense_output",
        "lstm": "qa_zoo.models.bidaf:lstm_output",
        "pointer": "qa_zoo.models.coattention:pointer_output",
        "stacked": "qa_zoo.models.plus:stacked_output",
        "linear": "qa_zoo.models.transformer:linear_output",
    },
}


def register(kind: str, name: str) -> Callable[[S], S]:
    """A decorator that makes a function the stage `--KIND=NAME`. See docs/architecture.md."""
    if kind not in STAGES:
        raise InputError(f"a stage's kind must be one of {', '.join(STAGES)}, not {kind!r}")
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a stage needs a name, not {name!r}")

    def add(function: S) -> S:
        if name in STAGES[kind]:
            raise InputError(f"the {kind} name {name!r} is taken; choose another")
        STAGES[kind][name] = function
        return function

    return add


def check_stage(kind: str, name: str) -> None:
    if name not in STAGES[kind]:
        raise InputError(
            f"{kind} must be one of {', '.join(STAGES[kind])}, not {name!r}; if a plugin registers "
            "it, pass --plugin=FILE.py, or import that file in Python"
        )


def stage(kind: str, name: str) -> Stage:
    check_stage(kind, name)
    found = STAGES[kind][name]
    return pkgutil.resolve_name(found) if isinstance(found, str) else found


def load_plugin(plugin: str) -> None:
    """Import a file or a module, once. Only a flag leads here, and never a run folder."""
    path = user_path(plugin).resolve()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"--plugin={plugin}: no such file")
    if not is_file and not all(map(str.isidentifier, plugin.split("."))):
        raise InputError(f"--plugin={plugin}: expected FILE.py or the name of a module")
    framework.start()
    if not is_file:
        try:
            importlib.import_module(plugin)
        except ModuleNotFoundError as error:
            if not f"{plugin}.".startswith(f"{error.name}."):
                raise  # a fault in the plugin keeps its traceback
            raise InputError(f"--plugin={plugin}: no such module; a file ends in .py") from None
    elif not any(vars(m).get("__file__") == str(path) for m in list(sys.modules.values()) if m):
        name = path.stem if path.stem not in sys.modules else f"plugin_{len(sys.modules)}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
