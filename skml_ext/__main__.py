"""`python -m skml_ext`."""

import sys

from skml_ext.cli import main

if __name__ == "__main__":
    sys.exit(main())
