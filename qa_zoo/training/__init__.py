"""Training: `session` prepares a run, `loop` drives it, and a back end supplies the step."""
