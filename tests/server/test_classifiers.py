import itertools
import threading

import pytest

from benchmarks.processes import teachline_server
from teachline.client import Client, Frame, Reason
from tests.conftest import teach
from tests.failures import refused
from tests.scenes import FRAME, TEMPLATE
from tests.waiting import until


@pytest.fixture(scope="module")
def exported(client, bracket):
    return client.export_version(bracket)


@pytest.fixture
def three_versions(client, name, exported):
    for _ in range(3):
        client.import_version(exported, classifier=name)
    return name


def answering(client, name):
    return client.find(name, FRAME).version


def test_version_records_how_it_was_made(client, taught):
    version = client.learn(taught, "shape", parameters={"max_overlap": "0.7"}, description="first")
    assert (version.engine, version.training_set, version.description) == ("shape", taught, "first")
    assert version.parameters["max_overlap"] == 0.7
    assert version.parameters["contrast_reversal"] is False
    assert version.parameters["min_contrast"] > 0
    assert version.learn_time <= version.create_time
    assert (version.active, version.loaded) == (True, True)
    assert version.size_bytes == len(client.export_version(taught))
    assert client.update_classifier(taught, description="line 2").description == "line 2"
    assert client.get_classifier(taught).active == version


def test_engines_describe_their_parameters(client):
    engines = {engine.name: engine for engine in client.list_engines()}
    assert engines["shape"].tasks == engines["stencil"].tasks == ("find",)
    spec = next(spec for spec in engines["shape"].parameters if spec.name == "min_angle_deg")
    assert (spec.type, spec.unit, spec.default_value, spec.minimum) == ("number", "deg", -180, -360)


def test_roll_back_retraces_the_activations(client, three_versions):
    name = three_versions
    client.activate(name, 1)
    client.activate(name, 1)
    for expected in (3, 2, 1):
        assert client.roll_back(name).active.version == expected == answering(client, name)
    with refused(Reason.NO_VERSION, "No other version"):
        client.roll_back(name)
    assert client.find(name, FRAME, version=3).version == 3


def test_inactive_version_waits_for_its_activation(client, taught):
    assert not client.learn(taught, "stencil", activate=False).active
    with refused(Reason.NO_VERSION, "no active version"):
        client.find(taught, TEMPLATE)
    client.activate(taught, 1)
    assert client.find(taught, TEMPLATE).matches


def test_deleted_numbers_are_never_used_again(client, three_versions, exported):
    name = three_versions
    with refused(Reason.IN_USE):
        client.delete_version(name, 3)
    client.delete_version(name, 2)
    assert [version.version for version in client.list_versions(name)] == [3, 1]
    with refused(Reason.NOT_FOUND, "no version 2"):
        client.find(name, FRAME, version=2)
    assert client.roll_back(name).active.version == 1
    client.delete_classifier(name)
    with refused(Reason.NOT_FOUND, "no classifier"):
        client.find(name, FRAME)
    assert client.import_version(exported, classifier=name).version == 4


def test_swaps_under_a_running_stream_lose_no_frame(client, three_versions, exported):
    name, done, results = three_versions, threading.Event(), []
    numbers = itertools.takewhile(lambda _: not done.is_set(), itertools.count())
    frames = (Frame(FRAME, str(number)) for number in numbers)
    reader = threading.Thread(target=lambda: results.extend(client.find_stream(name, frames)))
    reader.start()
    try:
        for version, change in [
            (3, lambda: None),
            (1, lambda: client.activate(name, 1)),
            (4, lambda: client.import_version(exported, classifier=name)),
            (1, lambda: client.roll_back(name)),
        ]:
            change()
            until(lambda version=version: results and results[-1].version == version)
        client.delete_version(name, 4)
        client.unload(name)
    finally:
        done.set()
        reader.join()
    assert [result.request_id for result in results] == [str(n) for n in range(len(results))]
    assert all(len(result.matches) == 1 for result in results)
    assert [version for version, _ in itertools.groupby(r.version for r in results)] == [3, 1, 4, 1]


def test_large_classifier_travels_in_chunks(client, taught):
    learned = client.learn(taught, "stencil", parameters={"ballast_kb": 9000})
    file = client.export_version(taught)
    copy = client.import_version(file, activate=False)
    assert (copy.classifier, copy.version, copy.learn_time) == (taught, 2, learned.learn_time)
    assert len(file) > 9_000_000
    assert client.export_version(taught, 2) == file


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: b"", "no Teachline classifier"),
        (lambda file: file[:-100], "truncated"),
        (lambda file: file[:9000] + bytes([file[9000] ^ 1]) + file[9001:], "checksum"),
        (lambda file: file.replace(b'{"format":1,"prov', b'{"format":9,"prov'), "newer Teachline"),
    ],
)
def test_damaged_file_is_refused_and_the_active_version_serves_on(
    client, three_versions, exported, damage, cause
):
    with refused(Reason.INVALID_CLASSIFIER, cause):
        client.import_version(damage(exported), classifier=three_versions)
    assert answering(client, three_versions) == 3


def test_memory_stays_within_the_budget(tmp_path, client, taught):
    client.learn(taught, "stencil", parameters={"ballast_kb": 400})
    small = client.export_version(taught)
    client.learn(taught, "stencil", parameters={"ballast_kb": 1030})
    with (
        teachline_server(tmp_path, classifier_memory_mb=1) as server,
        Client(server.address) as own,
    ):

        def loaded():
            memory = own.memory_use()
            assert memory.loaded_bytes <= memory.budget_bytes == 2**20
            return [
                (v.classifier, v.version)
                for c in own.list_classifiers()
                for v in own.list_versions(c.name)
                if v.loaded
            ]

        for name in "abb":
            own.import_version(small, classifier=name)
        assert loaded() == [("a", 1), ("b", 2)]
        own.find("a", TEMPLATE)
        own.import_version(small, classifier="c")
        assert loaded() == [("a", 1), ("c", 1)]
        assert own.find("b", TEMPLATE).matches
        assert not own.unload("b").loaded
        assert own.load("b", 1).loaded
        with refused(Reason.NO_ROOM, "classifier_memory_mb"):
            own.import_version(client.export_version(taught))
        assert loaded() == [("b", 1), ("c", 1)]


def test_everything_comes_back_after_a_kill(tmp_path):
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        client.learn(teach(client, "part"), "shape")
        client.learn("part", "stencil")
        client.import_version(client.export_version("part", 1))
        before = client.list_classifiers(), client.find("part", FRAME).matches, client.list_jobs()
        server.process.kill()
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        until(lambda: client.get_version("part").loaded)
        after = client.list_classifiers(), client.find("part", FRAME).matches, client.list_jobs()
        assert after == before
        assert client.roll_back("part").active.engine == "stencil"


def test_version_damaged_on_disk_cannot_be_activated(client, taught, server_data):
    client.learn(taught, "stencil")
    before = set((server_data / "files").iterdir())
    client.learn(taught, "stencil", activate=False)
    (file,) = set((server_data / "files").iterdir()) - before
    file.write_bytes(file.read_bytes()[:-1])
    with refused(Reason.INVALID_CLASSIFIER):
        client.activate(taught, 2)
    assert client.find(taught, TEMPLATE).version == 1
