"""The child process: reads orders from standard input, and reports on standard output."""

import os
import queue
import sys
import threading
import time
from typing import TextIO

from teachline.engines.contract import LearnContext
from teachline.engines.kernels import on_compile
from teachline.engines.registry import get_engine
from teachline.server.classifiers.file import ClassifierFile
from teachline.server.errors import explain
from teachline.server.evaluation.orders import EvaluationOrder
from teachline.server.learning.fingerprints import fingerprinting
from teachline.server.learning.orders import (
    COMPILING,
    ORDERS,
    AidOrder,
    CompileOrder,
    Done,
    Failure,
    LabelOrder,
    LearnOrder,
    Order,
    Progress,
    Report,
)
from teachline.server.learning.teaching import teach

_REPORT_INTERVAL_S = 0.1
# The rest of the progress is left for checking and storing the result.
_LEARNING_SHARE = 0.95


class _Reporter:
    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._share_done = 0.0
        self._stage = ""
        self._last_sent = 0.0

    def send(self, report: Report) -> None:
        print(report.model_dump_json(), file=self._output, flush=True)

    def progress(self, share_done: float, stage: str) -> None:
        # `max` keeps its first argument when the second is NaN.
        self._share_done = min(_LEARNING_SHARE, max(self._share_done, _LEARNING_SHARE * share_done))
        if stage != self._stage or time.monotonic() - self._last_sent > _REPORT_INTERVAL_S:
            self._stage, self._last_sent = stage, time.monotonic()
            self.send(Progress(share_done=self._share_done, stage=stage[:200]))


def main() -> None:
    """Carry out one order after the other."""
    # What an engine prints must not mix with the reports.
    reporter = _Reporter(os.fdopen(os.dup(1), "w", encoding="utf-8"))
    os.dup2(2, 1)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    while True:
        order = ORDERS.validate_json(lines.get())
        try:
            with on_compile(lambda: reporter.progress(0.0, COMPILING)):
                reporter.send(_carry_out(order, reporter))
        except Exception as error:
            failure = explain(error)
            reporter.send(Failure(reason=failure.reason, message=str(failure)))


def _carry_out(order: Order, reporter: _Reporter) -> Done:
    match order:
        case CompileOrder():
            ClassifierFile.from_bytes(order.classifier_file.read_bytes()).load_engine()
        case LearnOrder():
            _learn(order, reporter)
        case LabelOrder():
            # A learn job starts faster without these modules, and without the aids.
            from teachline.server.labels import work

            work.carry_out(order)
        case EvaluationOrder():
            from teachline.server.evaluation import work as evaluation_work

            evaluation_work.carry_out(order, LearnContext(reporter.progress))
        case AidOrder():
            from teachline.server.learning import aids

            return Done(proposals=aids.propose(order))
        case _:
            from teachline.server.meshes import work as mesh_work

            return mesh_work.carry_out(order)
    return Done()


def _learn(order: LearnOrder, reporter: _Reporter) -> None:
    engine = get_engine(order.provenance.engine)
    samples, prints = fingerprinting(order.snapshot.samples())
    passed = order.pipeline.load() if order.pipeline and not order.pictures_processed else None
    context = LearnContext(reporter.progress)
    state, imprints = teach(engine, samples, order.parameters, passed, context)
    reporter.progress(1.0, "Checking the classifier")
    # Loading it here also compiles what the server will need.
    engine.load(state)
    pipeline = order.pipeline.file if order.pipeline else None
    file = ClassifierFile(order.provenance, time.time_ns(), state, pipeline, imprints, set(prints))
    order.output.write_bytes(file.to_bytes())


def _listen(lines: queue.SimpleQueue[bytes]) -> None:
    """Pass orders on. The server holds standard input open for as long as it lives."""
    for line in sys.stdin.buffer:
        lines.put(line)
    os._exit(1)


if __name__ == "__main__":
    main()
