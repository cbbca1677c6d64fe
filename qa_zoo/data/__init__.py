"""Labelled files to examples, word vectors, and downloads."""
