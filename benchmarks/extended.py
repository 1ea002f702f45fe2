"""Edited copies of the package."""

import shutil
from pathlib import Path

import babyweight

BMI = (
    'Number(name="bmi", minimum=10, maximum=80, default=27, required=False)',
    '"bmi_normalized": tft.scale_to_z_score(inputs["bmi"])',
)


def package_with(declaration: str, output: str, folder: Path) -> dict[str, str]:
    """With one more feature, made by the two edits in docs/architecture.md."""
    features, outputs = "FEATURES: tuple[Feature, ...] = (\n", "    return {\n"
    edits = {
        "features.py": {features: f"{features}{declaration},\n"},
        "preprocessing/module.py": {outputs: f"{outputs}{output},\n"},
    }
    return edited_package(folder, edits)


def edited_package(folder: Path, edits: dict[str, dict[str, str]]) -> dict[str, str]:
    """Replace texts in a copy's files. Gives the environment in which Python imports the copy."""
    package = Path(babyweight.__file__).parent
    shutil.copytree(package, folder / "babyweight", dirs_exist_ok=True)
    for name, replacements in edits.items():
        text = (package / name).read_text()
        for old, new in replacements.items():
            assert text.count(old) == 1, f"{name} must have {old!r} once"
            text = text.replace(old, new)
        (folder / "babyweight" / name).write_text(text)
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[1]}"}
