# The record, the database and the tables. The last database is kept, to copy unchanged rows from.
rule load:
    input:
        rules.plan.output,
        converted_parts,
    output:
        *PIPELINE.tables,
        database=update(f"{RESULTS}/results.duckdb"),
        loaded=f"{WORK}/loaded.json",
    log:
        f"{WORK}/logs/load.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} load {params.results:q} 2> {log:q}"
