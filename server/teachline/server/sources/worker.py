"""A driver's process: reads orders from standard input, and reports on standard output."""

import os
import queue
import sys
import threading
import time
import traceback
from contextlib import closing, suppress

from teachline.engines.errors import EngineError
from teachline.server.errors import ServiceError, explain
from teachline.server.pixels import Raw
from teachline.server.sources import features, protocol
from teachline.server.sources.driver import Capture, Device, Incomplete, get_driver, lost
from teachline.server.sources.protocol import HEARTBEAT_S, Answer, Failure, Missing, Order, Report
from teachline.server.tuning import tune_process

# Orders wait at most about this long for a device that runs freely.
_POLL_S = 0.05
# The time that a device gets to close, once the server has gone.
_CLOSING_S = 2.0


class _Server:
    """The link to the server. When that ends, each wait here raises SystemExit."""

    def __init__(self, shared_memory: int) -> None:
        self._shared_memory = shared_memory
        # What a library prints must not mix with the reports.
        self._output = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)
        self._orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._memory_free = threading.Semaphore()
        threading.Thread(target=self._listen, daemon=True).start()

    def order(self, wait_s: float | None) -> Order | None:
        with suppress(queue.Empty):
            return self._orders.get(timeout=wait_s) or sys.exit()
        return None

    def send(self, report: Report) -> None:
        try:
            print(report.model_dump_json(), file=self._output, flush=True)
        except BrokenPipeError:
            sys.exit()

    def send_frame(self, capture: Capture, trigger_id: int) -> None:
        self._memory_free.acquire()
        picture = self._share(capture.picture, 0)
        ranges = self._share(capture.range, picture.size if picture else 0)
        self.send(
            protocol.Frame(
                picture=picture,
                range=ranges,
                geometry=capture.geometry,
                captured=capture.captured,
                name=capture.name,
                trigger_id=trigger_id,
            )
        )

    def _share(self, raw: Raw | None, offset: int) -> protocol.Part | None:
        if raw is None:
            return None
        if os.pwrite(self._shared_memory, raw.data, offset) != len(raw.data):
            raise MemoryError
        return protocol.Part(**vars(raw), offset=offset, size=len(raw.data))

    def _listen(self) -> None:
        for line in open(0, "rb", closefd=False):  # noqa: SIM115
            order = protocol.ORDERS.validate_json(line)
            if isinstance(order, protocol.Taken):
                self._memory_free.release()
            else:
                self._orders.put(order)
        self._orders.put(None)
        self._memory_free.release(2**16)
        time.sleep(_CLOSING_S)
        os._exit(1)


class _Feed:
    """Passes an open device's frames on, and carries out orders between them."""

    def __init__(self, device: Device, server: _Server) -> None:
        self._device = device
        self._server = server
        self._last_frame = self._last_report = time.monotonic()
        self._mode = device.trigger_mode
        device.check_alive()
        self._report_status()

    def run(self) -> None:
        """Go on until the device raises."""
        while True:
            order = self._server.order(HEARTBEAT_S if self._mode == "software" else 0)
            if isinstance(order, protocol.Fire):
                self._fire(order.trigger_id)
            elif isinstance(order, protocol.GetFeatures | protocol.SetFeatures):
                self._answer(order)
            elif self._mode != "software":
                self._pass_frame(0, is_due=self._mode == "free_run")
            self._beat()

    def _fire(self, trigger_id: int) -> None:
        if self._mode != "software":
            cause = "The source no longer waits for software triggers."
            self._server.send(Missing(cause=cause, trigger_id=trigger_id))
            return
        self._device.trigger()
        self._last_frame = time.monotonic()
        while not self._pass_frame(trigger_id, is_due=True):
            self._beat()

    def _pass_frame(self, trigger_id: int, *, is_due: bool) -> bool:
        outcome = self._device.next_frame(_POLL_S)
        if outcome is None:
            # Reopening also makes sure that a late frame is not taken for the next trigger's.
            if is_due and time.monotonic() - self._last_frame > self._device.timeout_s:
                raise lost(f"No frame came within {self._device.timeout_s:g} s.")
            return False
        if isinstance(outcome, Incomplete):
            self._server.send(Missing(cause=outcome.cause, trigger_id=trigger_id))
        else:
            if count := outcome.dropped_before:
                cause = f"The device captured {count} frame(s) that never arrived."
                self._server.send(Missing(cause=cause, dropped=count))
            self._server.send_frame(outcome, trigger_id)
        self._last_frame = self._last_report = time.monotonic()
        return True

    def _answer(self, order: protocol.GetFeatures | protocol.SetFeatures) -> None:
        try:
            if isinstance(order, protocol.GetFeatures):
                answer = Answer(features=features.get_features(self._device, order))
            else:
                answer = Answer(features=features.set_features(self._device, order.values))
        except ServiceError as error:
            answer = Answer(failure=Failure.of(error))
        self._device.check_alive()
        self._mode, self._last_frame = self._device.trigger_mode, time.monotonic()
        self._report_status()
        self._server.send(answer)

    def _beat(self) -> None:
        if time.monotonic() - self._last_report >= HEARTBEAT_S:
            self._device.check_alive()
            self._report_status()

    def _report_status(self) -> None:
        self._server.send(protocol.Status(trigger_mode=self._mode, shape=self._device.shape))
        self._last_report = time.monotonic()


def main() -> None:
    """Carry out one order after the other. The argument is the shared memory's descriptor."""
    server = _Server(int(sys.argv[1]))
    tune_process()
    while order := server.order(None):
        try:
            if isinstance(order, protocol.Discover):
                server.send(Answer(devices=get_driver(order.driver).discover(order.permissions)))
            elif isinstance(order, protocol.Open):
                _open_and_feed(order, server)
        except (ServiceError, EngineError) as error:
            server.send(Failure.of(explain(error)))
        except Exception as error:
            traceback.print_exc()
            server.send(Failure.of(lost(f"The driver failed: {type(error).__name__}: {error}")))


def _open_and_feed(order: protocol.Open, server: _Server) -> None:
    driver = get_driver(order.driver)
    options = driver.options.parse(order.parameters)
    driver.check(options, order.permissions)
    with closing(driver.open(options, order.permissions)) as device:
        features.restore_features(device, order.features)
        _Feed(device, server).run()


if __name__ == "__main__":
    main()
