"""Hugging Face checkpoints under the zoo's names, read without PyTorch."""
