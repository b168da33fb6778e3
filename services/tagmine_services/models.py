"""The base of everything that users send as JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict

Request = dict[str, Any]
"""A job request as JSON, with its defaults filled in."""


class RequestModel(BaseModel):
    """Unknown fields are errors, so that a misspelt parameter cannot pass unnoticed."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a sample named 10 is a number in YAML
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )
