"""What `predict` writes, from a model that is already loaded."""

from babyweight.runs.records.model import Declarations
from babyweight.scoring.outputs import open_output
from babyweight.scoring.predict import predict_source
from babyweight.scoring.spec import ScoringSpec
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import open_source

RUN = "20260101-000000-abcdef"


def task_for(model, **options):
    declarations = Declarations(problem=model.problem, has_intervals=model.has_intervals)
    return ScoringSpec(declarations, RUN, **options)


def predict_to_csv(model, source, settings, out):
    return predict_source(model, source, task_for(model), settings, out)


def score(model, source, output, settings=None, **options):
    source, output = open_source(str(source)), open_output(str(output), "demo-project")
    output.check(source)
    task = task_for(model, format=output.format, **options)
    with output.writing() as out:
        return predict_source(model, source, task, settings or DataSettings(), out)
