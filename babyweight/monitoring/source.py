"""Check a source's rows in place of the recent requests."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from upath import UPath

from babyweight.data import mapping
from babyweight.data.bins import count_values
from babyweight.data.cleaning import Cleaned
from babyweight.errors import UserError
from babyweight.export.scorer import Scorer
from babyweight.monitoring.accuracy import Accuracy
from babyweight.monitoring.inputs import check_inputs, check_share
from babyweight.platforms.interface import Platform
from babyweight.problem import Problem
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Declarations
from babyweight.runs.records.monitoring import Counts
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Check
from babyweight.scoring.reading import InputReader
from babyweight.scoring.spec import ScoringSpec
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source

LoadModel = Callable[[UPath], Scorer]


def check_source(
    platform: Platform, live: str, source: Source, load_model: LoadModel
) -> Iterator[Check | str]:
    """The model is loaded here, and only if there is a target, so the endpoint gets no load."""
    home, training = platform.home, Preprocessed.load(platform.home.run(live))
    problem = training.problem
    target = problem.target.model_copy(update={"nullable": True, "default": None})
    spec = ScoringSpec(Declarations(problem=problem), live)
    # As `predict` maps it.
    settings = InputReader.accepted_by(source.parts, spec, platform.settings)[0].settings
    counts, unusable_targets = Counts(), Counter[str]()
    accuracy = None
    for table in _tables(source, settings, problem):
        features = mapping.clean_source(table, settings, problem.features)
        counts.add(_count(features, problem))
        targets = mapping.clean_source(table, settings, [target])
        unusable_targets += _reasons(targets)
        actual = targets.rows[target.name].to_numpy()
        known = (features.problems < 0) & (targets.problems < 0) & ~np.isnan(actual)
        if known.any():
            accuracy = accuracy or Accuracy(load_model(home.registered(live)))
            accuracy.add(features.rows.filter(known), actual[known])
    if not counts.rows:
        why = "".join(f": {reason}" for reason, _ in counts.refused.most_common(1))
        raise UserError(f"{source.name} has no row that the live model takes{why}.")
    yield from check_inputs(counts, training, platform.settings, "Rows")
    allowed = platform.settings.max_dropped_share
    for reason, rows in unusable_targets.items():
        yield check_share(f"Rows left out, as {reason}", rows, counts.attempts, allowed)
    if accuracy:
        yield from accuracy.checks(Evaluated.load(home.run(live)).overall)
    else:
        yield f"The source has no usable {target.name}, so the model's error was not checked."


def _tables(source: Source, settings: DataSettings, problem: Problem) -> Iterator[pa.Table]:
    request = mapping.request_for(settings, problem.features)
    target = mapping.source_name(settings, problem.target.name)  # Even if mapped, it may be absent.
    parts = source.parts(replace(request, optional=(*request.optional, target)))
    return (table for part in parts for table in part() if len(table))


def _count(cleaned: Cleaned, problem: Problem) -> Counts:
    usable = cleaned.problems < 0
    rows = cleaned.rows.filter(usable)
    columns = {name: rows[name].to_numpy() for name in rows.column_names}
    return Counts(
        attempts=len(usable),
        refused=_reasons(cleaned),
        rows=len(rows),
        unlisted=Counter(
            {name: int(is_so[usable].sum()) for name, is_so in cleaned.is_unlisted.items()}
        ),
        values=count_values(columns, problem.features),
    )


def _reasons(cleaned: Cleaned) -> Counter[str]:
    rows = np.bincount(cleaned.problems[cleaned.problems >= 0]).tolist()
    return +Counter(dict(zip(cleaned.reasons, rows, strict=False)))
