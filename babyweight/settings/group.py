"""What the groups of settings share."""

from typing import Annotated

from pydantic import BaseModel, Field

Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Group(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass
