"""Settings as they are stored: every one, so that none follows today's defaults or presets."""

from collections.abc import Mapping
from typing import Any

from qa_zoo.config.settings import SETTINGS, Settings, check_names
from qa_zoo.errors import InputError

# What a stored run means by lacking a setting: the behaviour from before the setting existed.
ABSENT: Mapping[str, Any] = {
    "fuse_context": True,
    "encoder": "rnn",
    "short_steps": 0,
    "rewrite": 0.0,
    "near_misses": 0.0,
    "train_weights": "",
    "teacher": "",
    "teacher_weight": 0.5,
    "rank_teacher": "",
    "held_out": 0.0,
    "ranks": False,
    "transformer_layers": 6,
    "transformer_heads": 12,
    "transformer_width": 1536,
    "transformer_positions": 512,
    "transformer_epsilon": 1e-12,
    "commit": "",
    "weighs_no_answer": False,
    "task": "read",
    "score_activation": "tanh",
    "pooling": "cls",
    "unit_vectors": False,
    "question_prefix": "",
    "passage_prefix": "",
}


def from_stored(values: Mapping[str, Any]) -> Settings:
    values = {**ABSENT, **values}
    check_names(values)
    if missing := [name for name in SETTINGS if name not in values]:
        raise InputError(f"is damaged: its config has no {missing[0]}")
    return Settings(**values)
