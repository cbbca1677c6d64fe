"""From characters to tokens, word pieces, windows and the arrays that a model reads."""
