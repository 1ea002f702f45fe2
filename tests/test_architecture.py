"""Rules about the tree itself."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from itertools import takewhile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from babyweight.settings import Settings
from benchmarks.shortcuts.table import SHORTCUTS
from tests.commands import ROOT

LAYERS = (
    *(
        "errors",
        "worker_errors",
        "code_version",
        "dates",
        "feature_types",
        "problem",
        "features",
        "conditions",
    ),
    *("settings", "problem_files", "storage", "runs", "sources", "data", "export", "feed"),
    *("preprocessing", "training", "evaluation", "serving", "scoring", "drafting"),
    *("platforms", "release", "monitoring", "report", "workflow", "cli", "__main__"),
)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "babyweight").rglob("*.py"):
        layer = path.relative_to(ROOT / "babyweight").parts[0].removesuffix(".py")
        for name in imports(path):
            assert not name.startswith(("airflow", "babyweight_airflow", "tests")), path
            if name.startswith("babyweight."):
                assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), (path, name)


def test_only_the_birth_models_own_files_know_of_births():
    words = re.compile(r"birth|pound|\blb\b|natality|mother|gestation|plurality|is_male", re.I)
    sources = [
        path
        for folder in ("babyweight", "dags", "plugins", "scripts")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".html")
    ]
    assert {str(path.relative_to(ROOT)) for path in sources if words.search(path.read_text())} == {
        "babyweight/features.py",
        "babyweight/preprocessing/module.py",
        "babyweight/sources/sample.py",
    }


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"tensorflow", "pyarrow", "pydantic"}),
        (["status"], {"tensorflow", "pyarrow", "apache_beam", "grpc"}),
    ],
)
def test_light_commands_stay_light(arguments, unwanted, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "babyweight", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    assert not unwanted & {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert list(tmp_path.iterdir()) == [], "looking must not create a home"


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = (distribution(Requirement(line).name) for line in project["dependencies"])
    provided = {".".join(file.parts[:n]) for d in declared for file in d.files for n in (1, 2, 3)}
    for path in (ROOT / "babyweight").rglob("*.py"):
        for name in imports(path):
            parts = name.split(".")
            if parts[0] not in (*sys.stdlib_module_names, "babyweight"):
                shared_levels = len(list(takewhile({"google", "cloud"}.__contains__, parts)))
                assert ".".join(parts[: shared_levels + 1]) in provided, (path, name)


def test_each_benchmarked_shortcut_is_still_in_the_package():
    for shortcut in SHORTCUTS:
        text = (ROOT / "babyweight" / shortcut.file).read_text()
        assert {text.count(old) for old in shortcut.edits} == {1}, shortcut.name


def pins(name):
    lines = (ROOT / name).read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines), f"{name} holds only pins"
    return dict(line.split("==") for line in lines)


def listed(*names):
    lines = (line for name in names for line in (ROOT / name).read_text().splitlines())
    return [line for line in lines if line[:1].isalpha()]


def test_the_locks_satisfy_their_inputs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for lock, wanted in {
        "docker/ml.txt": project["project"]["dependencies"],
        "docker/serving.txt": listed("requirements/serving.in"),
        "requirements/dev.txt": project["dependency-groups"]["dev"],
        "requirements.txt": listed("requirements/airflow.in", "requirements/composer.txt"),
    }.items():
        for requirement in map(Requirement, wanted):
            assert pins(lock)[canonicalize_name(requirement.name)] in requirement.specifier


def test_the_images_agree_with_each_other():
    ml, serving = pins("docker/ml.txt"), pins("docker/serving.txt")
    assert serving.items() <= ml.items()
    assert "apache-beam" not in serving
    assert f"_sdk:{ml['apache-beam']} " in (ROOT / "docker/ml.Dockerfile").read_text()
    assert re.search(r"^USER [1-9]", (ROOT / "docker/serving.Dockerfile").read_text(), re.M)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
