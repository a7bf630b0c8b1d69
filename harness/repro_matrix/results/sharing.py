"""Reads what neighbouring results have in common only once, such as the packages of their cell."""

from typing import Annotated, Any, TypeVar

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler, WrapValidator

T = TypeVar("T")


def _reuse_last(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    last = info.context
    if last is None:
        return validate(given)
    field = info.field_name
    if field not in last or last[field][0] != given:
        last[field] = given, validate(given)
    return last[field][1]


Shared = Annotated[T, WrapValidator(_reuse_last)]
"""A field that takes the object of the result before it, if they are equal. Validate with `context={}`."""
