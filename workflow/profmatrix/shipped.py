"""Where the Snakefile, its rules and the examples are: in the wheel, or else in the checkout."""

from __future__ import annotations

from pathlib import Path


def pipeline_root() -> Path:
    package = Path(__file__).resolve().parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parent.parent


def default_config() -> Path:
    return pipeline_root() / "config" / "campaign.yaml"
