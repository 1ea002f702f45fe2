"""Run the benchmarks that are named as arguments, or all of them."""

import importlib
import os
import sys

from babyweight.cli.tensorflow_import import import_tensorflow_quietly

_BY_MODULE = {
    "reading": ("reading",),
    "pipeline": ("preprocess", "train", "memory", "continuous"),
    "peers": ("sample_run", "births_run", "flights_run", "transform"),
    "scoring": ("predict",),
    "serving": ("scoring", "endpoint"),
    "shortcuts.compare": ("shortcuts",),
    "commands": ("by_rows", "by_runs", "startup"),
    "accuracy": ("accuracy",),
    "tables": ("tables",),
    "table_memory": ("table_memory",),
    "replay": ("clean_feeds", "damaged_feeds", "drifting_feed"),
    "replay_flights": ("flights_feed",),
}


def main() -> None:
    modules = {name: module for module, names in _BY_MODULE.items() for name in names}
    if unknown := set(sys.argv[1:]) - set(modules):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(modules)}.")
    import_tensorflow_quietly()
    print(f"On {os.cpu_count()} cores")
    for name in sys.argv[1:] or modules:
        for line in getattr(importlib.import_module(f"benchmarks.{modules[name]}"), name)():
            print(line, flush=True)


if __name__ == "__main__":
    main()
