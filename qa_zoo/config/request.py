"""`qa_zoo.Config`: the settings that a user names."""

from collections.abc import Mapping
from typing import Any

from qa_zoo.config.fields import checked
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.registry import STAGES, check_stage
from qa_zoo.config.settings import SETTINGS, Settings, check_names


class Config:
    """A preset and what differs from it: `Config("bidaf", hidden_size=64, epochs=1)`.

    It holds what was `given` and no more. Every setting reads as an attribute, with the preset's
    value if it was not given. A fine-tuned or resumed run takes such values from its run instead.
    """

    given: Mapping[str, Any]

    def __init__(self, model: str | None = None, **settings: Any) -> None:
        settings = settings if model is None else {"model": model} | settings
        check_names(settings)
        vars(self)["given"] = {name: checked(SETTINGS[name], settings[name]) for name in settings}
        for kind in STAGES.keys() & settings.keys():
            check_stage(kind, self.given[kind])
        if "init_from" not in settings:  # else the model is not known yet
            self.resolve()

    def resolve(self, defaults: Mapping[str, Any] | None = None) -> Settings:
        """What was given, over `defaults` or else the preset. A budget replaces theirs whole."""
        if defaults is None:
            defaults = PRESETS[self.given.get("model", Settings.model)].settings
        budget = {}
        if self.given.get("epochs") or self.given.get("max_steps"):
            budget = {"epochs": 0, "max_steps": 0}
        return Settings(**{**defaults, **budget, **self.given})

    def replace(self, **settings: Any) -> "Config":
        """A copy in which these settings are given too."""
        return Config(**{**self.given, **settings})

    def __getattr__(self, name: str) -> Any:
        if name not in SETTINGS:
            raise AttributeError(f"there is no setting {name!r}")
        if name in self.given:
            return self.given[name]
        basis = {key: self.given[key] for key in ("model", "epochs") if key in self.given}
        return getattr(Config(**basis).resolve(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Config cannot be changed; use config.replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.given == other.given

    def __hash__(self) -> int:
        return hash(frozenset(self.given.items()))

    def __repr__(self) -> str:
        return f"Config({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"
