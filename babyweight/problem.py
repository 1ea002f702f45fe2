"""The problem: what is predicted, and from what. Each run and each model keeps a copy."""

from pydantic import BaseModel, Field

from babyweight.feature_types import Feature, Number

UID = "uid"
"""The caller's key for a row, returned with its prediction."""


class Target(Number, frozen=True):
    prediction: str
    """The name of the model's output."""
    unit: str = ""
    source_units: dict[str, float] = Field(default_factory=dict)
    """The units that a source may use instead, each with its size in `unit`."""
    floor: float | None = None
    """Predictions bend towards this value, and never fall below it."""

    @property
    def tolerance(self) -> float:
        """How far two computations of one prediction may differ, in float32."""
        return max(abs(self.minimum), abs(self.maximum)) * 5e-6

    def amount(self, value: float, digits: int = 5, sign: str = "") -> str:
        """A value in the target's unit, to so many significant digits."""
        whole = abs(value) >= 10 ** (digits - 1)
        number = f"{value:{sign},.0f}" if whole else f"{value:{sign}#.{digits}g}"
        return f"{number} {self.unit}".rstrip()


class Problem(BaseModel, frozen=True, extra="forbid"):
    target: Target
    features: tuple[Feature, ...]
    crosses: tuple[tuple[str, str], ...] = ()
    """Pairs of categorical outputs of `preprocessing_fn` whose combinations the network learns."""
    split_by: tuple[str, ...]
    """The declared columns whose hash decides a row's side. Changing them moves rows."""
    identified_by: tuple[str, ...] = ()
    """Other columns that tell equal rows apart. They are hashed too, where a source has them."""
    caveat: str = ""
    """Shown with every report."""

    @property
    def columns(self) -> tuple[Feature, ...]:
        """What a training row holds."""
        return (self.target, *self.features)
