"""How the network is built and fitted."""

from pydantic import Field

from babyweight.settings.group import Count, Group


class TrainingSettings(Group, frozen=True):
    epochs: int = Field(default=60, gt=0, le=10_000)
    patience: Count = 20
    batch_size: Count = 2048
    learning_rate: float = Field(default=0.015, gt=0)
    regularization: float = Field(default=5.0, ge=0)
    hidden_units: tuple[Count, ...] = (64, 32)
    embedding_size: Count = 5
    seed: int = Field(default=0, ge=0, lt=2**31)
    trials: int = Field(default=0, ge=0, le=1000)
