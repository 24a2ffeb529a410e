from contextlib import contextmanager

import pytest

from teachline.client import TeachlineError


@contextmanager
def refused(reason, cause=None):
    with pytest.raises(TeachlineError, match=cause) as caught:
        yield
    assert caught.value.reason == reason
