"""Train a model: the same as `qa-zoo train`. See `python train.py --help`."""

import sys

from qa_zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
