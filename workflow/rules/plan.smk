# Run keys hash the builds' bytes, so the batches are known only from here on.
checkpoint plan:
    input:
        PIPELINE.trigger,
        expand(rules.build.output, build=PIPELINE.builds),
    output:
        f"{WORK}/plan.json",
    log:
        f"{WORK}/logs/plan.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} plan {params.results:q} 2> {log:q}"
