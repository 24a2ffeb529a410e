"""Engine options, declared once: validation and every description derive from the declaration."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from teachline.engines.errors import InvalidOptionsError

Value = bool | int | float | str
Values = Mapping[str, Value]


def option(
    default: Value | EllipsisType | None,
    description: str,
    *,
    unit: str = "",
    minimum: float | None = None,
    maximum: float | None = None,
    per_request: bool = False,
    name: str | None = None,
) -> Any:
    """Declare one option. A default of None means that it is chosen, and ... that it is needed.

    `name` is for an option whose field Python does not let have its name, such as lambda.
    """
    return Field(
        default,
        alias=name,
        description=description,
        ge=minimum,
        le=maximum,
        json_schema_extra={"unit": unit, "per_request": per_request},
    )


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """One option, as forms, help texts and the wire describe it."""

    name: str
    type: Literal["boolean", "integer", "number", "string"]
    description: str
    unit: str
    default: Value | None
    minimum: float | None
    maximum: float | None
    choices: tuple[str, ...]
    per_request: bool
    required: bool


class Options(BaseModel):
    """Base of every engine's options. Text such as "0.8" or "true" is read as the field's type."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Values) -> Self:
        """Validate values, or raise InvalidOptionsError naming each bad one."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = [cls._explain(problem) for problem in error.errors()]
            raise InvalidOptionsError(" ".join(problems)) from None

    @classmethod
    def describe(cls) -> list[OptionSpec]:
        """List the options in the order of their declaration."""
        properties = cls.model_json_schema().get("properties", {})
        return [_spec(name, schema) for name, schema in properties.items()]

    def values(self) -> dict[str, Value]:
        """Return every option that has a value."""
        return self.model_dump(exclude_none=True, by_alias=True)

    def for_request(self, overrides: Values) -> Self:
        """Return these options with a search request's overrides applied."""
        if not overrides:
            return self
        merged = self.parse({**self.values(), **overrides})
        for name in overrides:
            extra = self._fields()[name].json_schema_extra
            if not (isinstance(extra, dict) and extra["per_request"]):
                raise InvalidOptionsError(
                    f'Parameter "{name}" is fixed when learning; learn again to change it.'
                )
        return merged

    @classmethod
    def _fields(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return message
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            known = ", ".join(cls._fields()) or "none"
            return f'Unknown parameter "{name}"; there are: {known}.'
        if problem["type"] == "missing":
            return f'Parameter "{name}" is missing.'
        return f'Parameter "{name}" cannot be {problem["input"]!r}. {message}.'


class FindOptions(Options):
    """What every engine that finds parts has."""

    min_score: float | None = option(
        None, "Matches that score less are dropped.", minimum=0, maximum=1, per_request=True
    )


def angle_option(default: float, description: str, *, per_request: bool) -> Any:
    """Declare one end of a range of turns."""
    return option(
        default, description, unit="deg", minimum=-360, maximum=360, per_request=per_request
    )


def require_ranges(options: Options) -> None:
    """In a validator, refuse a range of angles or scales whose ends are swapped."""
    hints = {
        "angle_deg": "For a range through 180, use values such as 170 to 190.",
        "scale": "Set both.",
    }
    for name, hint in hints.items():
        least, most = (getattr(options, f"{end}_{name}", 0) for end in ("min", "max"))
        if least > most:
            raise ValueError(f"min_{name} ({least:g}) is above max_{name} ({most:g}). {hint}")


def _spec(name: str, schema: dict[str, Any]) -> OptionSpec:
    # An option that may be None keeps its type and bounds in the first alternative.
    typed = schema.get("anyOf", [schema])[0]
    return OptionSpec(
        name=name,
        type=typed["type"],
        description=schema["description"],
        unit=schema["unit"],
        default=schema.get("default"),
        minimum=typed.get("minimum"),
        maximum=typed.get("maximum"),
        choices=tuple(typed.get("enum", ())),
        per_request=schema["per_request"],
        required="default" not in schema,
    )
