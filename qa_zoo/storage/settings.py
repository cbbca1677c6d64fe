"""A config as it is stored, so that its meaning never follows today's defaults or presets.

first_release.json is frozen. It has that release's `defaults` and `presets`, and under `added`,
for each later setting, the value at which a model behaves as it did before the setting existed.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qa_zoo.config.settings import Config, named_settings, restore, settings_in

_THEN = json.loads(Path(__file__).with_name("first_release.json").read_bytes())
ADDED: Mapping[str, Any] = _THEN["added"]


def from_stored(values: Mapping[str, Any]) -> Config:
    """A missing setting takes the value that it had when it could be left out."""
    then = _THEN["defaults"] | _THEN["presets"].get(str(values.get("model", "bidaf")), {})
    if values.get("epochs"):
        then["max_steps"] = 0
    return restore({**then, **ADDED, **values})


def earlier_defaults(config: Config, stored: Config) -> dict[str, Any]:
    """Training settings that `config` leaves to today's preset, and `stored` had from the first
    release's. With these, the command that began a run still describes it."""
    if config.init_from or config.model != stored.model or config.model not in _THEN["presets"]:
        return {}
    then = from_stored({"model": config.model})
    return {
        name: getattr(stored, name)
        for name in settings_in("training")
        if name not in named_settings(config)
        and getattr(config, name) != getattr(stored, name) == getattr(then, name)
    }


def to_stored(config: Config) -> dict[str, Any]:
    """Added settings are left out where they change nothing. The first release then opens what
    it can build, and refuses the rest by the setting's name."""
    values = dataclasses.asdict(config)
    return {name: value for name, value in values.items() if value != ADDED.get(name)}
