# Raw files to Parquet, once nothing is being timed any more.
rule convert:
    input:
        measured_batches,
    output:
        f"{WORK}/converted/{{part}}.json",
    log:
        f"{WORK}/logs/convert-{{part}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} convert {params.results:q} {wildcards.part} 2> {log:q}"
