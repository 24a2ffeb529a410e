import pytest

from tests.evaluating import QUICK, fill, named
from tests.gauges import characters


@pytest.fixture(scope="session")
def teller(client):
    """The name of a ridge classifier of 0, 6 and 8, and of its set. No test changes them."""
    fill(client, "teller", named(characters("068", 6)))
    return client.learn("teller", "ridge", parameters=QUICK).classifier
