from qa_zoo.config.presets import PRESETS, Preset, Published  # noqa: F401 (a released import)
