"""Each shortcut, as the edit that takes it out of the package."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shortcut:
    name: str
    work: str
    """A function of `workloads` with its arguments, `http`, or `babyweight ...`."""
    file: str
    edits: dict[str, str]
    """For each text in the file, the plain one."""


def _stand_in(function: str) -> dict[str, str]:
    return {f"def {function}(": f"from benchmarks.shortcuts.plain import {function}\ndef _("}


_EVERY_ROW = "np.arange(len(rows)), np.arange(len(rows))"
_PREPROCESS = "babyweight preprocess --source={births_10m} --output={scratch}"
_TRAIN = "babyweight train --input={births_10m_preprocessed} --output={scratch}"
_TRAIN_FLIGHTS = "babyweight train --input={flights} --output={scratch} --epochs=20"

SHORTCUTS = (
    Shortcut(
        "forking jobs from one import of TensorFlow",
        "babyweight run --home={scratch}",
        "platforms/local/launcher.py",
        {
            "    main()\n": "    command = [sys.executable, '-Pm', 'babyweight', *sys.argv[1:]]\n"
            "    sys.exit(subprocess.call(command, pass_fds=[inherited]))\n"
        },
    ),
    Shortcut(
        "collecting garbage seldom",
        "babyweight preprocess --output={scratch}",
        "cli/tensorflow_import.py",
        {
            "gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)": "",
            "gc.freeze()": "",
            "atexit.register(gc.freeze)": "",
        },
    ),
    Shortcut(
        "ruling out blank rows by one column",
        "read csv",
        "sources/delimited.py",
        {"column in cells.columns:\n        if not pc.any": "column in ():\n        if not pc.any"},
    ),
    Shortcut(
        "cleaning on other cores while reading",
        "stage",
        "preprocessing/staging.py",
        {"if len(pending) > threads:": "if pending:"},
    ),
    Shortcut(
        "parsing each distinct number once",
        "clean_column ages",
        "data/cleaning.py",
        {" and seldom_repeats(raw)": ""},
    ),
    Shortcut(
        "not doing so where numbers seldom repeat",
        "prepare flights",
        "data/cleaning.py",
        {"seldom_repeats(raw)": "False"},
    ),
    Shortcut(
        "trying a cast on a few values first",
        "clean_column gaps",
        "data/columns.py",
        {"pc.cast(column[:64], pa.float64())": "pass"},
    ),
    Shortcut(
        "parsing ISO dates as a column",
        "clean_column moments",
        "data/cleaning.py",
        {"plain = _iso_dates(feature, raw)": "plain = pa.nulls(len(raw), pa.string())"},
    ),
    Shortcut(
        "replacing commas as a column",
        "clean_column commas",
        "data/cleaning.py",
        {"_without_commas(feature, raw))": "raw)"},
    ),
    Shortcut(
        "counting equal rows once in a single span",
        "span_totals",
        "feed/span_totals.py",
        {"overall if one_span else ": ""},
    ),
    Shortcut(
        "finding distinct rows with Arrow, not pandas",
        "transform births",
        "data/columns.py",
        _stand_in("distinct_rows"),
    ),
    Shortcut(
        "transforming each distinct row once",
        "transform births",
        "preprocessing/transforming.py",
        {"deduplicated(columns)": _EVERY_ROW},
    ),
    Shortcut(
        "not looking for equal rows where there are none",
        "transform flights",
        "data/columns.py",
        {"if len(rows) > 4 * _FIRST_VALUES:": "if False:"},
    ),
    Shortcut(
        "encoding TFRecords by column",
        "encode",
        "preprocessing/tfrecords.py",
        _stand_in("encode_scalars"),
    ),
    Shortcut(
        "encoding each distinct row once",
        "encode_transformed",
        "preprocessing/transforming.py",
        {
            "encode_repeating(features, rows.distinct_of_row, target, rows.targets)": (
                "encode_scalars({n: c.take(rows.distinct_of_row) for n, c in features.items()}"
                " | {target: pa.array(rows.targets)})"
            )
        },
    ),
    Shortcut(
        "counting vocabularies within batches",
        "babyweight transform --input={flights_1m} --module={module} --output={scratch}",
        "preprocessing/analyzers.py",
        {"if is_plain and": "if False and"},
    ),
    Shortcut(
        "keeping TFRecords out of the page cache",
        _PREPROCESS,
        "preprocessing/splits.py",
        {"if not is_remote(path):": "if False:"},
    ),
    Shortcut(
        "training from arrays, not TFRecords",
        _TRAIN,
        "training/reading.py",
        {"if arrays := ": "if arrays := [] and "},
    ),
    Shortcut(
        "aggregating equal rows",
        _TRAIN,
        "training/aggregation.py",
        {"if not aggregating:": "if True:"},
    ),
    Shortcut(
        "giving up on aggregating distinct rows",
        "aggregate",
        "training/aggregation.py",
        {"if not aggregating:": "if False:"},
    ),
    Shortcut(
        "copying rows as bytes",
        "aggregate",
        "training/aggregation.py",
        {'rows.view(f"V{rows.itemsize}")': "rows"},
    ),
    Shortcut(
        "an epoch in one call of TensorFlow",
        _TRAIN,
        "training/loop.py",
        {
            "self._steps(shuffled, np.arange(steps + 1) * len(order) // steps)": (
                "np.mean([self._steps(shuffled, np.arange(n, n + 2) * len(order) // steps)"
                " for n in range(steps)])"
            )
        },
    ),
    Shortcut(
        "looking up a number's bin",
        _TRAIN_FLIGHTS,
        "training/binned.py",
        {
            "points = level + progress[..., None] * rise +": (
                "widths = tf.reshape(self._widths, [count, -1])\n"
                "        filled = (values[..., None] - self._starts) / widths\n"
                "        filled = tf.clip_by_value(tf.where(filled == filled, filled, 0.0), 0, 1)\n"
                "        points = tf.einsum('rnb,nbw->rnw', filled, self._rises)\n"
                "        points += tf.cast(missing, tf.float32)[..., None] * self._if_missing +"
            )
        },
    ),
    Shortcut(
        "saving variables, not Keras objects",
        "export",
        "training/export.py",
        {
            "    module.spellings = {": (
                "    module.keras = [layer, network.model, quantiles.model]\n"
                "    module.spellings = {"
            )
        },
    ),
    Shortcut(
        "checking each distinct label once",
        "signature",
        "training/export.py",
        {"tf.unique(values)": "values, tf.range(tf.size(values))"},
    ),
    Shortcut(
        "summing slices together",
        "moments",
        "evaluation/moments.py",
        {"in _summed_together(slicings, clusters):": "in ([n] for n in range(len(slicings))):"},
    ),
    Shortcut(
        "no mask where no value is missing",
        "moments",
        "evaluation/moments.py",
        {"if known.all():": "if False:"},
    ),
    Shortcut(
        "scoring each distinct row once",
        "score",
        "export/scorer.py",
        {"deduplicated(list(columns.values()))": _EVERY_ROW},
    ),
    Shortcut(
        "reading while another process loads the model",
        "babyweight predict {births_10m} --model={births}",
        "scoring/predict.py",
        {"size < _READ_AHEAD_BYTES": "False"},
    ),
    Shortcut(
        "reading, cleaning, scoring and writing side by side",
        "babyweight predict {flights_10m} --model={flights}",
        "scoring/predict.py",
        {"    with ThreadPoolExecutor(1)": "    yield from items\n    with ThreadPoolExecutor(1)"},
    ),
    Shortcut(
        "importing TensorFlow without pandas and Keras",
        "babyweight predict docs/example.csv --model={births}",
        "cli/model_process.py",
        {'("pandas", "scipy", "tf_keras")': "()"},
    ),
    Shortcut(
        "formatting each distinct answer once, as CSV",
        "write write_csv",
        "scoring/text_formats.py",
        _stand_in("write_csv"),
    ),
    Shortcut(
        "the same as JSON Lines",
        "write write_json_lines",
        "scoring/text_formats.py",
        _stand_in("write_json_lines"),
    ),
    Shortcut(
        "quoting only a column that needs it",
        "write write_csv text",
        "scoring/text_formats.py",
        {"bool(pc.match_substring_regex(texts, pattern).true_count)": "True"},
    ),
    Shortcut(
        "passing features as two matrices", "call", "serving/model.py", {"def _run(": "def _("}
    ),
    Shortcut(
        "not parsing a value that is clean",
        "check_instances",
        "export/instances.py",
        {"_parser(f))": "f.parse)"},
    ),
    Shortcut(
        "answering waiting requests in one call",
        "http",
        "serving/batcher.py",
        {
            "_answer(version, parameters, [r for r in requests if not r.answers.cancelled()])": (
                "[_answer(version, parameters, [r]) for r in requests if not r.answers.cancelled()]"
            )
        },
    ),
    Shortcut(
        "bypassing Starlette's router",
        "http",
        "serving/app.py",
        {"predict if is_prediction else routes": "routes"},
    ),
)
