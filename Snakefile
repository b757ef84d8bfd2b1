# campaign.yaml → build → plan → measure → convert → load → render
#
#   snakemake --cores 2 [--configfile campaign.yaml] [--config results=DIR only=PROGRAM]
#
# docs/workflows.md shows it as a module of another workflow.

from snakemake.utils import min_version

from profmatrix.dag.pipeline import Pipeline

min_version("9.10")

PIPELINE = Pipeline(workflow, config)
RESULTS = PIPELINE.results
WORK = f"{RESULTS}/work/dag"
ENVIRONMENT = PIPELINE.environment


report: "workflow/report.rst"


# First, and without `default_target`, which would displace an importing workflow's own.
rule all:
    input:
        *PIPELINE.tables,
        f"{RESULTS}/results.duckdb",
        f"{RESULTS}/report.html",
        f"{RESULTS}/timelines/campaign.svg",
        f"{WORK}/checked",


include: "workflow/rules/common.smk"
include: "workflow/rules/build.smk"
include: "workflow/rules/plan.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/convert.smk"
include: "workflow/rules/load.smk"
include: "workflow/rules/render.smk"
