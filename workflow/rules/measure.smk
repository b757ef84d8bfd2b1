# A batch of runs, each stored as it finishes. A failing program is a result too.
rule measure:
    input:
        rules.plan.output,
        PIPELINE.awaited_batches,
    output:
        f"{WORK}/measured/{{batch}}.json",
    log:
        f"{WORK}/logs/measure-{{batch}}.log",
    conda:
        ENVIRONMENT
    threads: PIPELINE.threads
    resources:
        **PIPELINE.resources(),
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} measure {params.results:q} {wildcards.batch} 2> {log:q}"
