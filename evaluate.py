"""Score a run or a predictions file: the same as `qa-zoo evaluate`. See its `--help`."""

import sys

from qa_zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
