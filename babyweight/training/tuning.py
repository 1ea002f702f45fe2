"""Search the training settings. Trials are judged on the held-out training rows alone."""

import logging
from collections.abc import Callable
from typing import Any

import optuna

from babyweight.runs.records.model import Trial
from babyweight.settings.training import TrainingSettings
from babyweight.training.fit import DivergedError, Fitted

SEARCHED = ("learning_rate", "regularization", "batch_size", "hidden_units", "embedding_size")
_RANDOM_TRIALS = 5
"""After so many, Optuna's TPE sampler learns from the earlier ones."""

log = logging.getLogger(__name__)


def tune(
    attempt: Callable[[TrainingSettings], Fitted], settings: TrainingSettings
) -> tuple[Fitted, list[Trial]]:
    """The first trial has the settings as they are, so the winner is never behind them."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=settings.seed)
    study = optuna.create_study(sampler=sampler)
    trials: list[Trial] = []
    best: tuple[Fitted, Trial] | None = None
    for number in range(1, settings.trials + 1):
        asked = study.ask()
        tried = settings.model_copy(update=_suggest(asked) if trials else {})
        values = tried.model_dump(mode="json", include=set(SEARCHED))
        try:
            fitted = attempt(tried)
        except DivergedError:
            trials.append(Trial(settings=values, holdout_rmse=None, epochs=0))
            study.tell(asked, float("inf"))
            log.info("Trial %d of %d diverged", number, settings.trials)
            continue
        rmse = fitted.holdout_rmse
        trials.append(Trial(settings=values, holdout_rmse=rmse, epochs=len(fitted.history)))
        study.tell(asked, rmse)
        amount = fitted.network.target.amount(rmse)
        epoch = fitted.best_epoch
        log.info(
            "Trial %d of %d: holdout RMSE %s at epoch %d", number, settings.trials, amount, epoch
        )
        if best is None or rmse < best[0].holdout_rmse:
            best = fitted, trials[-1]
    if best is None:
        raise DivergedError("Every trial diverged. Check preprocessing_fn.")
    best[1].chosen = True
    return best[0], trials


def _suggest(trial: optuna.Trial) -> dict[str, Any]:
    def rounded(name: str, low: float, high: float) -> float:
        return float(f"{trial.suggest_float(name, low, high, log=True):.2g}")

    width, depth = 2 ** trial.suggest_int("width", 5, 8), trial.suggest_int("depth", 1, 3)
    return {
        "learning_rate": rounded("learning_rate", 0.002, 0.04),
        "regularization": rounded("regularization", 0.2, 50),
        "batch_size": 2 ** trial.suggest_int("batch_size", 8, 12),
        "hidden_units": (width, *[width // 2] * (depth - 1)),
        "embedding_size": trial.suggest_int("embedding_size", 2, 16, log=True),
    }
