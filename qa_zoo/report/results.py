"""A run's row in the results table."""

from typing import Any

from qa_zoo.config import Config, settings_in
from qa_zoo.presets import PRESETS
from qa_zoo.runs import Run

# A run that changes any other model setting is no longer the architecture that the paper scored.
_NOT_ARCHITECTURE = {"tokenizer", "word_vectors", "embedding_size", "hidden_size"}


def result_row(name: str, run: Run, weights: str | None) -> dict[str, Any]:
    """Dev scores are those taken in training, with `joint`, for the best or the final weights."""
    progress, preset = run.progress(), Config(run.config.model)
    score = run.dev_score(weights)
    architecture = set(settings_in("model")) - _NOT_ARCHITECTURE
    as_published = all(getattr(run.config, key) == getattr(preset, key) for key in architecture)
    paper = PRESETS[preset.model].published if as_published else None
    return {
        "run": name,
        "model": preset.model if as_published else f"{preset.model} (changed)",
        "exact_match": score and score.exact_match,
        "f1": score and score.f1,
        "paper_exact_match": paper and paper.exact_match,
        "paper_f1": paper and paper.f1,
        "paper_split": paper and paper.measure,
        "parameters": progress.parameters,
        "training_examples": progress.examples,
        "training_minutes": progress.seconds / 60,
        "hardware": ", ".join(progress.hardware),
        "finished": progress.finished,
    }
