"""Gives a command its client: of the named server, the data folder's, or one started for it."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps

from teachline.cli.failure import CommandError
from teachline.cli.output import log_to_terminal, note
from teachline.client import Client, TeachlineError

_POLL_S = 0.05


def with_client(
    command: Callable[[Client, Namespace], int | None],
) -> Callable[[Namespace], int | None]:
    """Turn a function of a client and the arguments into a command."""

    @wraps(command)
    def run(arguments: Namespace) -> int | None:
        with ExitStack() as stack:
            address = arguments.server or stack.enter_context(_local_server(arguments))
            return command(stack.enter_context(connected(address)), arguments)

    return run


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Give a client whose errors end the command."""
    try:
        with Client(address) as client:
            yield client
    except TeachlineError as error:
        raise CommandError(str(error)) from None


@contextmanager
def _local_server(arguments: Namespace) -> Iterator[str]:
    # The server's modules take a second to import, which a remote call is spared.
    from teachline.server import folder
    from teachline.server.config import ConfigError, load_settings

    try:
        settings = load_settings(arguments.config, data=arguments.data, listen="127.0.0.1:0")
        if not settings.data.exists():
            note(f"Creating the data folder {settings.data}")
        with ExitStack() as stack:
            waited = False
            while True:
                try:
                    stack.enter_context(folder.claimed(settings.data))
                    break
                except folder.FolderInUseError:
                    address = folder.published_address(settings.data)
                if address:
                    yield address
                    return
                if not waited:
                    note(f"Waiting for another command that is using {settings.data}")
                waited = True
                time.sleep(_POLL_S)

            from teachline.server.app import serving_in_thread

            # This server ends with the command, so others are not told its address.
            log_to_terminal(timestamps=False)
            yield stack.enter_context(serving_in_thread(settings))
    except ConfigError as error:
        raise CommandError(str(error)) from None
