"""Times reading, finding and the teaching aids through a real server, on the public data."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import heading, median_ms, milliseconds, parse_arguments, row
from benchmarks.pattern_search import read_grey
from benchmarks.processes import teachline_server
from benchmarks.reading import m12_samples
from benchmarks.service import command_seconds
from teachline.client import Client, Pose, Sample


def _learn(client: Client, name: str, samples: Path | list[Sample]) -> None:
    client.create_training_set(name)
    client.import_images(name, samples)
    client.learn(name, "pattern")


def searches(client: Client, address: str, data: Path, rounds: int) -> None:
    """Verify a can through each interface, and find the wafer font's classes."""
    file = data / "can-date-codes/C1_10.png"
    frame = read_grey(file)
    _learn(client, "can", data / "can-date-codes/chars")
    with client.open_read_stream("can", expect="20170825") as stream:

        def streamed() -> None:
            stream.send(frame)
            stream.receive()

        single = partial(client.read, "can", frame, expect="20170825")
        times = median_ms(20 * rounds, streamed, single)
    row("verify a can, streamed", times[0])
    row("verify a can, single call", times[1])
    row(
        "`teachline read`, server running",
        1000 * command_seconds(rounds, "read", "can", file, "--server", address),
    )

    crops = [Sample(picture, label) for label, picture in m12_samples(data)]
    sheet = read_grey(data / "semi-m12-font/M12_D_TrainTest.png")
    for name, samples in (("36 classes", crops), ("one class", crops[10:11])):
        _learn(client, name, samples)
        results = [client.find(name, sheet) for _ in range(20 * rounds)]
        compute_ms = statistics.median(result.timing.compute_ms for result in results)
        row(f"`compute_ms` of finding {name} in the larger sheet", compute_ms)


def aids(client: Client, data: Path, rounds: int) -> None:
    """Teach from the dot print table, and mark a sheet."""
    client.create_training_set("dots")
    table = data / "dot-matrix-codes/truth.csv"
    row("import and type 50 lines", milliseconds(lambda: client.import_lines("dots", table)))
    row("learn from them", milliseconds(lambda: client.learn("dots", "pattern")))
    name = "36 classes"
    image = client.create_image(name, data / "semi-m12-font/M12_D_Test.png").id
    suggest = partial(client.suggest_instances, name, image)
    row("suggest for 36 models in a sheet", *median_ms(rounds, suggest))
    clicks = iter(suggest())

    def snap() -> None:
        one = next(clicks)
        x, y = one.pose.position
        client.snap_instance(name, one.model_id, image, Pose((x + 3, y - 2)))

    row("snap a click", *median_ms(rounds, snap))


def main() -> None:
    """Print the table."""
    arguments = parse_arguments(__doc__, needs_data=True)
    rounds = 1 if arguments.short else 9
    with (
        tempfile.TemporaryDirectory() as scratch,
        teachline_server(Path(scratch)) as server,
        Client(server.address) as client,
    ):
        heading("Text through a server", "what", "ms")
        searches(client, server.address, arguments.data, rounds)
        aids(client, arguments.data, rounds)


if __name__ == "__main__":
    main()
