"""Training: `plan` checks a run, `session` starts it, `loop` drives it, a back end steps it."""
