import sqlite3
import subprocess
from contextlib import closing

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from benchmarks.processes import TEACHLINE, teachline_server
from teachline.client import Client, Reason
from teachline.server.app import SERVICES
from tests.conftest import teach
from tests.failures import refused
from tests.scenes import FRAME, TEMPLATE


def refusal_to_serve(data, listen="127.0.0.1:0"):
    command = [*TEACHLINE, "serve", "--data", data, "--listen", listen]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 1
    return finished.stderr


def test_health_and_reflection_know_every_service(server):
    with grpc.insecure_channel(server.address) as channel:
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert set(SERVICES) < set(reflected.get_services())
        for service in SERVICES:
            assert reflected.FindFileContainingSymbol(service).package == "teachline.v1"
        for service in ("", *SERVICES):
            answer = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=service)
            )
            assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_two_servers_share_neither_folder_nor_port(server, server_data, tmp_path):
    assert "Another server is using the data folder" in refusal_to_serve(server_data)
    assert "port is taken" in refusal_to_serve(tmp_path, server.address)


def test_folder_of_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "teachline.db")) as database:
        database.execute("PRAGMA user_version = 999")
    assert "newer Teachline" in refusal_to_serve(tmp_path)


def test_files_without_their_database_are_left_alone(tmp_path):
    file = tmp_path / "files" / ("a" * 64)
    file.parent.mkdir()
    file.write_text("precious")
    assert "is missing or empty" in refusal_to_serve(tmp_path)
    assert file.exists()


def test_other_files_in_the_data_folder_are_left_alone(tmp_path):
    files = [tmp_path / "notes.txt", tmp_path / "files" / "mine.png"]
    (tmp_path / "files").mkdir()
    for file in files:
        file.touch()
    for _ in range(2):
        with teachline_server(tmp_path) as server, Client(server.address) as client:
            assert client.list_classifiers() == []
    assert all(file.exists() for file in files)


def test_stopping_server_answers_its_frames_and_ends_streams_with_the_reason(tmp_path, capfd):
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        client.learn(teach(client, "part"), "stencil")
        with client.open_find_stream("part", parameters={"find_seconds": 0.5}) as stream:
            for _ in range(3):
                stream.send(TEMPLATE)
            assert stream.receive().matches
            server.process.terminate()
            assert stream.receive().matches == stream.receive().matches
            with refused(Reason.STOPPING):
                stream.receive()
        assert server.process.wait(30) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_server_with_a_cold_kernel_cache_compiles_in_a_child(tmp_path, monkeypatch, capfd):
    with teachline_server(tmp_path / "data") as server, Client(server.address) as client:
        client.learn(teach(client, "part"), "shape")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    with teachline_server(tmp_path / "data") as server, Client(server.address) as client:
        assert client.find("part", FRAME).matches
        server.process.terminate()
        printed_by_the_server = server.process.stdout.read()
    assert "Compiling kernels" in capfd.readouterr().err
    assert "data loaded" in printed_by_the_server
    assert "data saved" not in printed_by_the_server
