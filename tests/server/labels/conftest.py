import itertools

import grpc
import pytest

from teachline.v1.train_pb2_grpc import TrainServiceStub
from tests.label_sets import marks, save

_numbers = itertools.count()


@pytest.fixture(scope="module")
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield TrainServiceStub(channel)


@pytest.fixture(scope="module")
def new_set(client):
    """Create an empty training set, and return its name."""
    names = []

    def create():
        names.append(client.create_training_set(f"labels-{next(_numbers)}").name)
        return names[-1]

    yield create
    for name in names:
        client.delete_training_set(name)


@pytest.fixture(scope="module")
def imported(client, new_set, tmp_path_factory):
    """Save files, import their folder or a path in it, and return the new set's name."""

    def run(files, path="", **options):
        name, folder = new_set(), save(tmp_path_factory.mktemp("labels"), files)
        client.import_labels(name, folder / path, **options)
        return name

    return run


@pytest.fixture(scope="module")
def boxes(client, imported):
    """As `imported`, but return what is marked."""
    return lambda *args, **options: marks(client, imported(*args, **options))
