"""The facts of the overview: what serves, how it is doing, and the latest runs."""

from collections.abc import Collection
from dataclasses import dataclass

from babyweight.errors import UserError
from babyweight.release.gate import Interval, change_from_live
from babyweight.report.comparison import chained_ratio, in_percent, link_to
from babyweight.report.facts import DAMAGED, UNFINISHED, run_facts
from babyweight.report.releases import Serving, Standing, standing_of
from babyweight.report.story import in_brief
from babyweight.runs.home import Home
from babyweight.runs.ledger import Action, Event, Ledger
from babyweight.runs.records.monitoring import Monitored
from babyweight.runs.records.overview import RunLine, RunLines
from babyweight.runs.records.run import Verdict

RUNS_SHOWN = 90


@dataclass(frozen=True)
class Overview:
    now: Serving
    ledger: Ledger
    monitored: Monitored | None
    lines: list[RunLine]
    """The latest runs, latest first, and the live one however old it is."""

    @classmethod
    def of(cls, home: Home, changed: Collection[str] = ()) -> "Overview":
        """Reads only the runs that are `changed`, new or still open."""
        ledger, stored = Ledger.or_empty(home), set(home.runs())
        now = Serving.of(home, ledger)
        known = {line.run: line for line in (RunLines.find_intact(home.folder) or RunLines()).lines}
        runs = sorted({*stored, *known}, reverse=True) if stored else []
        lines = []
        for run in runs[:RUNS_SHOWN] + [run for run in runs[RUNS_SHOWN:] if run == now.run]:
            line = known.get(run)
            if line and run not in stored:
                # A note may quote a value from the data, which pruning is meant to delete.
                line = line.model_copy(update={"pruned": True, "note": ""})
            elif not line or not line.final or line.pruned or run in changed:
                line = _read_line(home, run, ledger)
            lines += [line] if line else []
        return cls(now, ledger, Monitored.find_intact(home.folder), lines)

    @property
    def live(self) -> RunLine | None:
        return next((line for line in self.lines if line.run == self.now.run), None)

    @property
    def last(self) -> RunLine:
        """As in `Home.recent_runs`."""
        return max(self.lines, key=lambda line: (line.as_of.date(), line.started))

    @property
    def last_read(self) -> RunLine | None:
        return next((line for line in self.lines if line.rows is not None), None)

    @property
    def charted(self) -> list[RunLine]:
        """The runs that the charts show, earliest first."""
        return self.lines[:RUNS_SHOWN][::-1]

    @property
    def progress(self) -> tuple[RunLine, float] | None:
        """The earliest release that the live model descends from, and their ratio of RMSEs."""
        links = {line.run: link_to(line.compared_with, line.errors) for line in self.lines}
        ever_live = self.ledger.runs_ever_live
        if not self.live:
            return None
        for line in self.charted:
            if line.run == self.now.run:
                break
            if line.run in ever_live and (
                ratio := chained_ratio(line.run, self.now.run or "", links.get)
            ):
                return line, ratio
        return None

    @property
    def marks(self) -> list[tuple[float, Event]]:
        """Each change of the live model with its place in `charted`: at its run, or between two."""
        marks = []
        for event in self.ledger.events:
            if event.action == Action.RELEASED:
                places = [float(n) for n, line in enumerate(self.charted) if line.run == event.run]
            else:
                started = (line.started.replace(microsecond=0) for line in self.charted)
                places = [n + 0.5 for n, moment in enumerate(started) if moment <= event.at]
            if event.run and places:
                marks.append((places[-1], event))
        return marks

    def has_report(self, line: RunLine) -> bool:
        return not line.pruned and line.outcome != UNFINISHED

    def standing(self, line: RunLine) -> Standing | None:
        return standing_of(self.ledger, line.run)

    def change(self, line: RunLine) -> Interval | None:
        """The change in RMSE, in percent of that of the model that served, on the same rows."""
        errors = line.errors
        if not (errors and errors.live):
            return None
        return in_percent(change_from_live(errors, line.confidence), errors.live.mean**0.5)


def _read_line(home: Home, run: str, ledger: Ledger) -> RunLine | None:
    try:
        facts, verdict = run_facts(home, run, ledger), Verdict.find_intact(home.run(run))
    except UserError:
        return None  # It has just been deleted, or a newer version wrote it.
    data = facts.data
    return RunLine(
        run=run,
        as_of=facts.as_of,
        started=facts.manifest.started,
        source=facts.source,
        outcome=facts.outcome,
        note=in_brief(facts),
        final=facts.outcome not in (UNFINISHED, DAMAGED) and not (verdict and verdict.provisional),
        target=facts.target if facts.manifest.planned else None,
        rows=data.train_rows + data.eval_rows if data else None,
        newest_day=data.feed.newest_day if data and data.feed else None,
        compared_with=facts.compared_with,
        errors=facts.evaluation.overall if facts.evaluation else None,
        confidence=facts.limits.confidence,
    )
