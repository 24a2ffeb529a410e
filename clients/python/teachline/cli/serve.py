"""The `serve` command."""

import asyncio
import logging
import signal
from argparse import Namespace
from collections.abc import Callable

from teachline.cli.failure import CommandError
from teachline.cli.output import log_to_terminal, say
from teachline.server import folder
from teachline.server.app import serving
from teachline.server.config import ConfigError, Settings, load_settings

_log = logging.getLogger(__name__)


def serve(arguments: Namespace, first: Callable[[str], object] | None = None) -> None:
    """Serve until SIGINT or SIGTERM. `first` is called with the address, on another thread."""
    log_to_terminal(timestamps=True)
    try:
        settings = load_settings(arguments.config, data=arguments.data, listen=arguments.listen)
        with folder.claimed(settings.data):
            asyncio.run(_serve(settings, first))
    except ConfigError as error:
        raise CommandError(str(error)) from None


async def _serve(settings: Settings, first: Callable[[str], object] | None) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings) as address:
        folder.publish_address(settings.data, address)
        if not settings.listen.startswith(("127.", "localhost:", "[::1]:")):
            _log.warning("Anyone who can reach %s can teach and delete.", settings.listen)
        if first:
            await asyncio.to_thread(first, address)
        say(f"Teachline serves {settings.data} at {address}")
        await stop.wait()
