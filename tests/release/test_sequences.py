"""Seeded sequences of all that can happen to a home, with invariants checked after every step."""

import contextlib
import random
from collections import Counter
from unittest import mock

import pytest

from babyweight.errors import UserError
from babyweight.release.cleanup import prune
from babyweight.release.decisions import promote, resume, roll_back
from babyweight.report.facts import history
from babyweight.report.page import update_reports
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Record
from babyweight.workflow.jobs import JOBS
from babyweight.workflow.teardown import tear_down
from tests.site import Site

RECIPES = [("rough", 0), ("rough", 1), ("good", 2), ("good", 3), ("useless", 4)]
GRAPH, WEIGHTS = "saved_model.pb", "variables/variables.data-00000-of-00001"
STEPS = {
    "run": 8,
    "trial": 2,
    "bad_plan": 1,
    "start": 2,
    "release": 2,
    "clear": 1,
    "promote": 4,
    "roll_back": 5,
    "resume": 4,
    "prune": 2,
    "tear_down": 1,
    "damage_model": 3,
    "damage_record": 3,
    "wreck_live": 1,
    "leave_a_file": 2,
    "wait_a_day": 2,
    "set_keep_runs": 1,
}
_scores = {}


class Killed(BaseException):
    pass


class Walk:
    """A random walk over a home, which tracks the expected state independently of the code."""

    def __init__(self, site, seed):
        self.site, self.platform, self.home = site, site.platform, site.platform.home
        self.random, self.seen, self.foreign = random.Random(seed), Counter(), set()
        self.reset()

    def reset(self):
        self.live, self.hold, self.standing = None, False, []
        self.runs, self.recipe, self.in_progress, self.stopped = {}, {}, [], []
        self.ever_live, self.released, self.trials, self.gone = set(), set(), set(), set()
        self.unreadable, self.trained = set(), set()
        self.standby, self.expired = None, False

    def step(self):
        [name] = self.random.choices(list(STEPS), list(STEPS.values()))
        print(name, end=" ")
        getattr(self, name)()
        self.check()

    # What people, Airflow and accidents do.

    def run(self):
        if run := self.start(force=self.random.random() < 0.4):
            self.release(run)

    def trial(self):
        if run := self.start(deploy=False):
            self.trials.add(run.id)
            self.release(run)

    def bad_plan(self):
        with pytest.raises(UserError):
            self.site.plan(source=f"{self.site.source}.absent")
        last = self.site.status.last_run
        assert (last.outcome, ".absent" in last.reason) == ("failed", True)
        assert (self.home.run(last.run) / "report.html").exists()
        self.assert_nothing_idle()

    def start(self, force=True, deploy=True, recipe=None):
        model, seed = recipe = recipe or self.random.choice(RECIPES + 4 * sorted(self.barred))
        run = self.site.plan(seed=seed, force=force, deploy=deploy)
        self.runs[run.id], self.recipe[run.id] = run, recipe
        if not force and recipe in self.barred:
            assert run.decision.outcome == "skipped"
            self.seen["kept away"] += 1
        for kept in filter(None, (self.live, self.target) if self.live else ()):
            assert kept in self.gone or not self.damaged_copies(kept), "planning repairs"
        self.assert_nothing_idle()
        if run.decision:
            return None
        self.trained.add(run.id)
        self.in_progress.append(self.site.trained(model, run))
        return run

    def release(self, run=None):
        for stopped in self.stopped:
            with pytest.raises(UserError, match="teardown"):
                stopped.deploy()
            assert stopped.finish().outcome == "failed"
            self.seen["stopped"] += 1
            self.note_pruned()
        self.stopped = []
        if not (run := run or next(iter(self.in_progress), None)):
            return
        self.in_progress.remove(run)
        self.evaluate(run)
        with self.maybe_killed():
            run.deploy()
        verdict = run.finish()
        if "was rolled back" in verdict.reason and not self.hold:
            self.seen["forced, and kept away"] += 1
        if verdict.outcome == "released":
            assert not self.hold
            assert run.id not in self.trials
            assert self.recipe[run.id] not in self.barred
            self.released.add(run.id)
            self.went_live(run.id, "released")
        self.assert_nothing_idle()
        self.seen["pruned after a run"] += self.note_pruned(run.id)

    def clear(self):
        decided = [run for run in self.kept_runs() if run.decision and run.id in self.ever_live]
        if decided:
            run = self.random.choice(decided)
            date, verdict = self.home.describe(run.id).as_of, run.decision
            again = self.site.plan(day=self.site.day_of(date), epochs=7)
            assert all(again.advance_job(step, attempt=2) for step in JOBS)
            assert (again.id, again.deploy(), again.finish()) == (run.id, verdict, verdict)
            self.note_pruned(run.id)

    def promote(self):
        ready = [r for r in self.kept_runs() if Evaluated.is_in(r.folder) and r.id not in self.gone]
        if not ready:
            return
        named = self.random.choice(ready).id if self.random.random() < 0.8 else None
        try:
            with self.maybe_killed() as kill:
                promote(self.platform, named, "Why not", "a test")
        except UserError:
            assert not named
            return
        live = self.site.status.live
        assert kill.happened or not named or live == named
        if live != self.live:
            assert named == live or not (live in self.trials or self.recipe[live] in self.barred)
            self.went_live(live, "promoted")

    def roll_back(self):
        others = sorted(self.ever_live - {self.live})
        named = self.random.choice(others) if others and self.random.random() < 0.3 else None
        target = named or self.target
        if not target or (self.hold == self.live and not named):
            with contextlib.suppress(UserError):
                roll_back(self.platform, None, "", "a test")
            return
        if target in self.gone:
            with pytest.raises(UserError, match="incomplete"):
                roll_back(self.platform, named, "", "a test")
            self.hold = target
            return
        self.seen["back to the standby"] += self.platform.endpoint.traffic().get(target) == 0
        with self.maybe_killed() as kill:
            roll_back(self.platform, named, "", "a test")
            update_reports(self.home)
        status = self.site.status
        if kill.happened and status.live != target:
            self.hold = status.hold.run if status.hold else False
            assert self.hold != target or status.rollback_unfinished
            return
        assert not status.rollback_unfinished
        self.seen["escaped damage"] += bool(self.live and self.damaged_copies(self.live))
        if target in self.standing:
            del self.standing[self.standing.index(target) :]
        elif self.live in self.standing:
            self.standing.remove(self.live)
        self.hold = target
        self.went_live(target, "rolled back")

    def resume(self):
        resume(self.platform, "", "a test")
        self.hold = False

    def prune(self):
        self.seen["pruned"] += len(prune(self.platform, self.random.choice([0, 0, 2])))
        self.note_pruned()

    def tear_down(self):
        if self.random.random() < 0.5:
            self.start()
        with_runs = self.random.random() < 0.3
        tear_down(self.platform, with_runs, "a test")
        self.stopped += self.in_progress
        self.live, self.standby, self.in_progress = None, None, []
        top = self.site.on_disk(self.home.folder)
        left = {p for p in top.rglob("*") if p.is_file() and p.name != "release.lock"}
        assert with_runs or not [p for p in left - self.foreign if "registry" in p.parts]
        if with_runs:
            assert left == self.foreign
            stopped = self.stopped
            self.reset()
            self.stopped = stopped
        self.gone |= {run for run in self.ever_live if self.damaged_copies(run) == 2}

    def damage_model(self):
        run = self.random.choice([self.live, self.target])
        if self.live and run and run not in self.gone and not self.damaged_copies(run):
            copy = self.random.choice(self.copies(run))
            self.spoil(copy / self.random.choice([GRAPH, WEIGHTS]))
            assert ("Live model" if run == self.live else "Rollback target") in self.site.problems()

    def wreck_live(self):
        if self.live and self.live not in self.gone:
            for copy in self.copies(self.live):
                self.spoil(copy / GRAPH)
            self.gone.add(self.live)

    def damage_record(self):
        top, spares = (self.site.on_disk(self.home.folder / name) for name in ("", "spares"))
        paths = [top / "endpoint.json", top / "releases.json"]
        finished = [run for run in self.kept_runs() if run.decision]
        if finished:
            run = self.random.choice(finished).id
            spared = [path.name for path in (spares / run).glob("*.json")]
            paths += [top / "runs" / run / name for name in ("verdict.json", *sorted(spared))]
        if (path := self.random.choice(paths)).exists():
            path.write_text('{"format": 2, "cut sh')
            if path.name == "verdict.json":
                self.unreadable.add(path.parent.name)

    def leave_a_file(self):
        folders = [self.home.folder, self.home.folder / "runs", self.home.folder / "registry"]
        for run in self.kept_runs()[-2:]:
            folders += [run.folder, run.folder / "model/1", self.home.registered(run.id)]
        path = self.site.on_disk(self.random.choice(folders)) / "notes.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        self.foreign.add(path)

    def wait_a_day(self):
        self.site.pass_hours(24)
        self.seen["expired"] += bool(self.standby and not self.expired)
        self.expired = True

    def set_keep_runs(self):
        self.site.configure(keep_runs=self.random.choice([None, 1, 2]))

    # The invariants.

    def assert_nothing_idle(self):
        wanted = {self.live, None if self.expired else self.standby}
        assert set(self.platform.endpoint.traffic()) <= wanted

    def check(self):
        status, runs = self.site.status, history(self.home, 1000).runs
        assert all(path.read_text() == "mine" for path in self.foreign)
        assert (status.live, bool(status.hold)) == (self.live, bool(self.hold))
        assert status.rollback_target == self.target
        if not status.switching:
            serving = {run: share for run, share in status.traffic.items() if share}
            assert serving == ({self.live: 100} if self.live else {})
        if self.standby and not self.expired:
            assert self.standby == self.target
            assert self.standby in status.traffic
        assert {run.run for run in runs if run.outcome == "released"} == self.released
        assert {run.run for run in runs if run.outcome == "damaged"} <= self.unreadable
        unfinished = {run.run for run in runs if run.outcome == "unfinished"}
        assert unfinished == {run.id for run in self.in_progress}
        assert not list(self.site.on_disk(self.home.folder).rglob(".*"))

    # The expected state.

    @property
    def target(self):
        return next((run for run in reversed(self.standing) if run != self.live), None)

    @property
    def barred(self):
        return {self.recipe[run] for run in self.ever_live - set(self.standing)}

    def kept_runs(self):
        kept = set(self.home.runs()) - {run.id for run in self.in_progress}
        return [run for name, run in self.runs.items() if name in kept]

    def note_pruned(self, *also_needed):
        """How many runs have newly lost their model."""
        needed = {self.live, self.target, *also_needed, *(run.id for run in self.in_progress)}
        lost = {run for run in self.runs if not (self.home.run(run) / "model/1" / GRAPH).exists()}
        lost -= self.gone
        assert not lost & needed
        self.gone |= lost
        return len(lost & self.trained)

    def went_live(self, run, how):
        self.standby, self.expired = None if how == "rolled back" else self.live, False
        self.live, self.standing = run, [*(other for other in self.standing if other != run), run]
        self.ever_live.add(run)
        self.seen[how] += 1
        assert not self.damaged_copies(run)

    def copies(self, run):
        places = self.home.registered(run), self.home.run(run) / "model/1"
        return list(map(self.site.on_disk, places))

    def damaged_copies(self, run):
        original = self.site.shelf.folder / self.recipe[run][0] / "model/1"

        def content(folder):
            paths = (folder / GRAPH, folder / WEIGHTS)
            return [path.read_bytes() for path in paths if path.exists()]

        return sum(content(copy) != content(original) for copy in self.copies(run))

    def spoil(self, path):
        path.write_bytes(self.random.choice([b"", bytes(path.stat().st_size)]))

    def evaluate(self, run):
        """Evaluate each pair of undamaged models once, and reuse the scores."""
        live = self.home.manifest(run.id).reference
        pair = self.recipe[run.id][0], live and self.recipe[live][0]
        whole = not live or not self.damaged_copies(live)
        if whole and pair in _scores:
            _scores[pair].model_copy(update={"compared_with": live}).save(run.folder)
            return
        self.site.evaluate(run)
        if whole:
            _scores[pair] = Evaluated.load(run.folder)

    @contextlib.contextmanager
    def maybe_killed(self):
        """Sometimes act as SIGKILL would: after a few writes, all others fail, clean-up too."""
        left = self.random.randrange(1, 12) if self.random.random() < 0.25 else 1000
        kill = mock.Mock(happened=False)

        def killable(change):
            def wrapper(*arguments):
                nonlocal left
                if (left := left - 1) < 0:
                    raise Killed
                return change(*arguments)

            return wrapper

        with contextlib.ExitStack() as stack:
            changes = [(self.platform.endpoint, name) for name in ("deploy", "route", "undeploy")]
            for owner, name in ((Record, "save"), *changes):
                stack.enter_context(mock.patch.object(owner, name, killable(getattr(owner, name))))
            try:
                yield kill
            except Killed:
                kill.happened = True
                self.seen["killed"] += 1


def walk(site, seed, steps):
    walker = Walk(site, seed)
    for recipe in (RECIPES[0], RECIPES[2]) if seed % 2 else ():  # With something to roll back to.
        walker.release(walker.start(recipe=recipe))
    for _ in range(steps):
        walker.step()
    return walker.seen


def test_the_invariants_hold_in_local_sequences(shelf, tmp_path):
    seen = Counter()
    for seed in range(6):
        (tmp_path / str(seed)).mkdir()
        seen += walk(Site(shelf, tmp_path / str(seed), None), seed, 60)
    assert set(+seen) == {
        *("released", "promoted", "rolled back", "escaped damage", "kept away"),
        *("pruned", "stopped", "killed", "forced, and kept away"),
        *("pruned after a run", "back to the standby", "expired"),
    }


def test_the_invariants_hold_in_a_sequence_on_google_cloud(cloud_site):
    seen = walk(cloud_site, seed=1, steps=15)
    assert seen["rolled back"]
