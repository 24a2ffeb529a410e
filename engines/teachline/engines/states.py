"""Checks of a stored state, which may come from anyone's file, before a kernel indexes with it."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from teachline.engines.contract import OptionsT, State
from teachline.engines.errors import InvalidOptionsError, InvalidStateError
from teachline.engines.geometry import Point, Window

DetailsT = TypeVar("DetailsT", bound=BaseModel)
Pixels = Annotated[float, Field(ge=-1e7, le=1e7)]
Positive = Annotated[float, Field(gt=0, le=1e9)]


class Stored(BaseModel):
    """Base of the parts of an engine's details."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class StoredModel(Stored):
    """What results say of a model."""

    label: str
    width: Annotated[int, Field(gt=0, le=10**7)]
    height: Annotated[int, Field(gt=0, le=10**7)]
    reference: tuple[Pixels, Pixels]

    @property
    def window(self) -> Window:
        """The model's window."""
        return Window(self.width, self.height, Point(*self.reference))


def model_fields(label: str, window: Window) -> dict[str, Any]:
    """Return the fields of a StoredModel."""
    return {"label": label, **vars(window)}


def stored_options(kind: type[OptionsT], state: State) -> OptionsT:
    """Return a state's options."""
    try:
        return kind.parse(state.options)
    except InvalidOptionsError as error:
        raise InvalidStateError(str(error)) from None


def stored_details(kind: type[DetailsT], state: State) -> DetailsT:
    """Return a state's details."""
    try:
        return kind.model_validate(state.details)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(step) for step in problem["loc"])
        raise InvalidStateError(f"{place}: {problem['msg']}") from None


def stored_table(
    arrays: Mapping[str, NDArray[Any]], name: str, row_shape: tuple[int, ...], dtype: type
) -> NDArray[Any]:
    """Return an array of finite numbers with rows of this shape."""
    require(name in arrays, name)
    array = arrays[name]
    require(array.dtype == dtype and array.ndim > 0 and array.shape[1:] == row_shape, name)
    require(np.isfinite(array).all(), name)
    # A copy is contiguous and writable, the kind of array that the kernels are compiled for.
    return array.copy()


def require(condition: bool | np.bool_, subject: str) -> None:
    """Raise InvalidStateError unless a condition holds."""
    if not condition:
        raise InvalidStateError(f"it has missing or inconsistent {subject}")
