import pytest

from benchmarks.models import learn_cad
from tests.engines.cad.parts import BRACKET


@pytest.fixture(scope="package")
def bracket():
    return learn_cad(BRACKET)
