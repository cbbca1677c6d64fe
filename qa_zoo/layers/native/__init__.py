"""The recurrence as compiled TensorFlow operators, for `--recurrence=native`."""
