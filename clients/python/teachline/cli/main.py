"""The entry point. It imports a command's code only to run it, so that --help is instant."""

import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from teachline.cli.arguments import parse_arguments
from teachline.cli.failure import CommandError

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = parse_arguments(argv)
    try:
        return int(resolve_name(f"teachline.cli.{arguments.run}")(arguments) or 0)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to flush again on exit.
        sys.stdout = None
        return 1
    except UnicodeEncodeError as error:
        print(f"teachline: {error.object!a} is not valid text in this locale.", file=sys.stderr)
        return 1
    except (CommandError, OSError) as error:
        print(f"teachline: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
