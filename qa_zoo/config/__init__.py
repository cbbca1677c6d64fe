"""Settings, presets, the registry of stages and flagfiles. Nothing here imports a framework."""

from qa_zoo.config.settings import Config

__all__ = ["Config"]
