import sys

from qa_zoo.cli import main

sys.exit(main())
