"""What the readers of other tools' JSON share."""

from pydantic import BaseModel, ConfigDict


class Foreign(BaseModel):
    """Another tool's object, of which we read some keys."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
