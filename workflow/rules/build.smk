# A build that fails is a result, not a failed job.
rule build:
    input:
        PIPELINE.trigger,
    output:
        f"{WORK}/builds/{{build}}.json",
    log:
        f"{WORK}/logs/build-{{build}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} build {params.results:q} {wildcards.build:q} 2> {log:q}"
