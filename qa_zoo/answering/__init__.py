"""From a question and its text to answers: `inference` gives logits, and `reader` spans."""
