"""What a job does, inside its process or container. Each import is one that only it needs."""

from collections.abc import Sequence

from upath import UPath

from babyweight.errors import UserError
from babyweight.platforms.interface import JobStep
from babyweight.runs.records.run import Manifest, Refusal
from babyweight.settings import Settings


def do_job(step: JobStep, folder: UPath, beam_arguments: Sequence[str] = ()) -> None:
    try:
        _do(step, folder, beam_arguments)
    except UserError as error:
        Refusal(reason=str(error)).save(folder)
        raise


def _do(step: JobStep, folder: UPath, beam_arguments: Sequence[str]) -> None:
    manifest = Manifest.load(folder)
    settings = Settings.model_validate(manifest.settings)
    match step:
        case JobStep.PREPROCESS:
            from babyweight.preprocessing.pipeline import preprocess_run

            preprocess_run(folder, beam_arguments)
        case JobStep.TRAIN:
            from babyweight.training.train import train

            train(settings, folder, folder)
        case JobStep.VALIDATE:
            from babyweight.evaluation.validate import validate

            validate(folder)
        case JobStep.EVALUATE:
            from babyweight.evaluation.evaluate import evaluate_run

            evaluate_run(folder)
