# campaign.yaml → build → plan → measure → convert → load → render
#
#   snakemake --cores 2 [--configfile campaign.yaml] [--config results=DIR only=PROGRAM]

from snakemake.utils import min_version

from profmatrix.dag.pipeline import Pipeline

min_version("9.10")

PIPELINE = Pipeline(workflow, config)
RESULTS = PIPELINE.results
ATTEMPT = PIPELINE.attempt
ENVIRONMENT = f"{workflow.basedir}/environment.yml"


report: "workflow/report.rst"


onstart:
    PIPELINE.start()


include: "workflow/rules/common.smk"
include: "workflow/rules/build.smk"
include: "workflow/rules/plan.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/convert.smk"
include: "workflow/rules/load.smk"
include: "workflow/rules/render.smk"


rule all:
    default_target: True
    input:
        rules.render.output,
        rules.check.output,
