"""The command line, for a checkout. Installed, it is `randms`."""

import sys

from randms.train_lib.commands.cli import main

if __name__ == "__main__":
    sys.exit(main())
