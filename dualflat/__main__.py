"""Run the command line as ``python -m dualflat``."""

from dualflat.cli import main

if __name__ == "__main__":
    main()
