"""Births, the default problem. Each column is declared once.

Reading, cleaning, the schema, the serving signature, request validation, the data checks, the
gate's slices and the report all derive from these declarations.
"""

from babyweight.feature_types import Category, Feature, Number
from babyweight.problem import Problem, Target

FEATURES: tuple[Feature, ...] = (
    Category(
        name="is_male",
        labels={
            "True": ("t", "m", "male", "boy", "y", "yes", 1),
            "False": ("f", "female", "girl", "n", "no", 0),
            "Unknown": ("u",),
        },
        default="Unknown",
    ),
    Category(
        name="mother_race",
        labels={
            "White": (1,),
            "Black": (2, "Black or African American", "African American"),
            "American Indian": (3, "American Indian or Alaska Native", "Alaska Native", "AIAN"),
            "Chinese": (4,),
            "Japanese": (5,),
            "Hawaiian": (6, "Native Hawaiian"),
            "Filipino": (7,),
            "Asian Indian": (18,),
            "Korean": (28,),
            "Samoan": (38, 39),  # The table holds 38; its description says 39.
            "Vietnamese": (48,),
            "Guamanian": (58, "Guamanian or Chamorro", "Chamorro"),
            "Other Asian or Pacific Islander": (
                *(68, 78, "Asian", "Other Asian", "Asian or Pacific Islander"),
                *("Other Pacific Islander", "Native Hawaiian or Other Pacific Islander", "NHOPI"),
            ),
            "Unknown": (9, 99, "Unknown or Not Stated", "Not Stated"),
        },
        default="Unknown",
        required=False,
        lenient=True,
    ),
    Number(name="mother_age", minimum=10, maximum=65, bands=(20, 35)),
    Number(name="plurality", minimum=1, maximum=9, whole=True, bands=(2, 3)),
    Number(name="gestation_weeks", minimum=16, maximum=50, bands=(32, 37, 42)),
)

PROBLEM = Problem(
    target=Target(
        name="weight_pounds",
        minimum=0.25,
        maximum=20,
        prediction="weight",
        unit="lb",
        source_units={
            "grams": 1 / 453.59237,
            "kilograms": 1 / 0.45359237,
            "ounces": 1 / 16,
            "pounds": 1.0,
        },
        # The lightest birth on record. Without it, the effects of twins, race and age add up to
        # less than nothing for the earliest births.
        floor=0.5,
    ),
    features=FEATURES,
    network="wide_and_deep",
    crosses=(("mother_race_index", "mother_age_bucketized"),),
    # Spelled out, not derived from the features: adding a feature must not move any row.
    split_by=(
        *("weight_pounds", "is_male", "mother_race"),
        *("mother_age", "plurality", "gestation_weeks"),
    ),
    identified_by=("year", "month", "wday", "lmp", "father_age"),
    caveat="This model is not for clinical use.",
)

PUBLIC_TABLE = "bq://bigquery-public-data.samples.natality"
PUBLIC_TABLE_FILTER = "year > 2000"
