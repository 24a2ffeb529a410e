from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from teachline.engines.contract import State
from teachline.server.classifiers.file import ClassifierFile, Provenance
from teachline.server.errors import ServiceError

PROVENANCE = Provenance(classifier="caps", engine="shape", description="", training_set="caps")
STATE = State(labels=["a"], options={"x": 1}, arrays={"t": np.arange(6.0)}, details={"d": [1]})
FILE = ClassifierFile(PROVENANCE, 5, STATE)
text = st.text(st.characters(codec="utf-8"), max_size=8)
values = st.booleans() | st.integers(-1000, 1000) | st.floats(-1e9, 1e9) | text
tables = arrays.arrays(
    st.sampled_from(["u1", "i8", "f4", "?"]), arrays.array_shapes(min_dims=0, min_side=0)
)


@given(st.dictionaries(text, values), st.dictionaries(text, tables.map(np.transpose), max_size=3))
def test_state_survives_with_its_types(options, named_arrays):
    written = replace(FILE, state=replace(STATE, options=options, arrays=named_arrays))
    state = ClassifierFile.from_bytes(written.to_bytes()).state
    assert {k: (type(v), v) for k, v in state.options.items()} == {
        k: (type(v), v) for k, v in options.items()
    }
    assert state.arrays.keys() == named_arrays.keys()
    for name, array in named_arrays.items():
        np.testing.assert_array_equal(state.arrays[name], array, strict=True)


def test_no_flipped_bit_goes_unnoticed():
    content = FILE.to_bytes()
    for place in range(len(content)):
        with pytest.raises(ServiceError, match="Cannot load"):
            ClassifierFile.from_bytes(
                content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]
            )


def test_missing_engine_is_named():
    file = replace(FILE, provenance=PROVENANCE.model_copy(update={"engine": "exotic"}))
    with pytest.raises(ServiceError, match=r'no engine "exotic".*Install that engine'):
        file.load_engine()
