"""Writes the entries of Triton's model repository."""

import re
import shutil
import sys
from pathlib import Path

import config

HERE = Path(__file__).parent
ENSEMBLE = "shout"


def write_model(entry: Path, files: list[Path], traits: set[str]) -> None:
    """The files become versions 1, 2 and so on."""
    text = config.for_files(files, traits)
    for version in versions(entry):
        if int(version.name) > len(files):
            shutil.rmtree(version)
    for number, file in enumerate(files, start=1):
        version = entry / str(number)
        version.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, version / "model.onnx")
        add_code(version)
    (entry / "config.pbtxt").write_text(text, encoding="utf-8")


def adopt_model(entry: Path, replay: bool) -> None:
    """Moves an entry from the ONNX backend, which this Triton lacks, to the Python backend. It can be repeated."""
    file = entry / "config.pbtxt"
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    text, swaps = re.subn(r'(?m)^ *backend: *"(onnxruntime|python)"', config.BACKEND, text)
    if swaps != 1:
        sys.exit(f'{file} must exist and have the line backend: "onnxruntime"')
    lines = [line for line in text.splitlines() if line != config.parameter("replay")]
    if replay:
        lines.append(config.parameter("replay"))
    for version in versions(entry):
        add_code(version)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_ensemble(repository: Path) -> None:
    """TEXT is stripped by one model and put in capitals by another, which gives RESULT."""
    tensors = [
        'input { name: "TEXT" data_type: TYPE_STRING dims: [-1] }',
        'output { name: "RESULT" data_type: TYPE_STRING dims: [-1] }',
    ]
    steps = []
    for method, source, target in [("strip", "TEXT", "stripped"), ("upper", "stripped", "RESULT")]:
        name = f"{ENSEMBLE}_{method}"
        write_config(repository / name, [config.BACKEND, config.ON_CPU, *tensors, config.parameter("method", method)])
        shutil.copyfile(HERE / "text_step.py", repository / name / "1" / "model.py")
        maps = f'input_map {{ key: "TEXT" value: "{source}" }} output_map {{ key: "RESULT" value: "{target}" }}'
        steps.append(f'  step {{ model_name: "{name}" model_version: -1 {maps} }}')
    write_config(repository / ENSEMBLE, ['platform: "ensemble"', *tensors, "ensemble_scheduling {", *steps, "}"])


def write_config(entry: Path, lines: list[str]) -> None:
    # Triton wants a version's folder even for an ensemble, which has no files.
    (entry / "1").mkdir(parents=True, exist_ok=True)
    (entry / "config.pbtxt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def versions(entry: Path) -> list[Path]:
    return [folder for folder in entry.glob("*/") if folder.name.isdecimal()]


def add_code(version: Path) -> None:
    for name in ("model.py", "efficientnms.py"):
        shutil.copyfile(HERE / name, version / name)
