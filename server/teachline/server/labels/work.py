"""The child process's part: all that parses, decodes or writes."""

from teachline.server.labels import exporting, importing
from teachline.server.labels.parcels import Parcel
from teachline.server.labels.reading import read_files
from teachline.server.learning.orders import LabelOrder


def carry_out(order: LabelOrder) -> None:
    """Replace the order's parcel with the answer."""
    _answer(order, Parcel.load(order.parcel)).save(order.parcel)


def _answer(order: LabelOrder, given: Parcel) -> Parcel:
    if order.action == "export":
        return Parcel(files=exporting.export(given, order.spool))
    reading = read_files(given.files, given.format, order.spool, whole_folder=order.whole_folder)
    if order.action == "read":
        return Parcel(format=reading.format, named=[named for named, _ in reading.named()])
    return importing.plan(reading, given.files, order.max_pixels)
