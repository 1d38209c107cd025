"""Arguments that several tools take."""

from typing import Annotated

from pydantic import Field

from wakeline.model.durations import PositiveDuration
from wakeline.model.triggers import Names
from wakeline.operations import read

MOST_LISTED = 100

Selector = Annotated[
    read.Selector, Field(description='Fields that must equal, e.g. {"service":"checkout"}')
]
Window = Annotated[PositiveDuration, Field(description="e.g. 90s, 15m, 2h, 7d")]
At = Annotated[str, Field(description="End of the window, ISO 8601; default now")]
Sources = Names
Limit = Annotated[int, Field(ge=1)]
Offset = Annotated[int, Field(ge=0, le=10**9 - 1)]
