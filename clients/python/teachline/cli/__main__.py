"""Runs the command as `python -m teachline.cli`."""

import sys

from teachline.cli.main import main

sys.exit(main())
