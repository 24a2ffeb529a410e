import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.processes import teachline_server
from teachline.client import Client, Sample
from tests.piles import MESHES
from tests.scenes import TEMPLATE, crops

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")
_numbers = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def _clean_environment_with_outside_plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index"]
    plugin = Path(__file__).parent / "plugin"
    subprocess.run([*install, "--no-build-isolation", "--target", site, plugin], check=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TEACHLINE_")]:
            patch.delenv(name)
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def server_data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def server(server_data):
    with teachline_server(server_data) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def name():
    """A name that nothing on the shared server has yet."""
    return f"part-{next(_numbers)}"


@pytest.fixture
def taught(client, name):
    """The name of a new training set that holds the bracket."""
    return teach(client, name)


@pytest.fixture(scope="session")
def bracket(client):
    """The name of a shape classifier that no test changes."""
    return client.learn(teach(client, "bracket"), "shape").classifier


@pytest.fixture(scope="session")
def digits(client):
    """The name of a pattern classifier of the ten digits, which no test changes."""
    client.create_training_set("digits")
    client.import_images("digits", [Sample(picture, label) for label, picture in crops()])
    return client.learn("digits", "pattern").classifier


@pytest.fixture(scope="session")
def parts(client):
    """The name of a cad classifier of an angle and a lever, which no test changes."""
    client.create_training_set("parts")
    for label, mesh in MESHES.items():
        client.create_mesh("parts", label, (mesh.vertices, mesh.triangles))
    return client.learn("parts", "cad").classifier


def teach(client, name):
    client.create_training_set(name)
    client.create_model(name, "bracket", client.create_image(name, TEMPLATE).id)
    return name


@pytest.fixture
def replay(server_data, name):
    """A folder that the shared server may replay, under the relative path `name`."""
    (server_data / "replay" / name).mkdir(parents=True)
    return server_data / "replay" / name


@pytest.fixture
def source(client, name):
    """The name for a source, which is deleted afterwards with all whose names start with it."""
    yield name
    for one in client.list_sources():
        if one.name.startswith(name):
            client.delete_source(one.name)
