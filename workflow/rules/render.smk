# The report, and a timeline for the campaign and for each trace.
rule render:
    input:
        rules.load.output.loaded,
    output:
        html=report(f"{RESULTS}/report.html", category="Verdicts"),
        timeline=f"{RESULTS}/timelines/campaign.svg",
        rendered=f"{WORK}/rendered.json",
        timelines=report(
            directory(f"{WORK}/timelines"),
            patterns=["{name}.svg"],
            category="Timelines",
        ),
    log:
        f"{WORK}/logs/render.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} render {params.results:q} 2> {log:q}"


# Prints the verdicts, and fails if a build or a run did.
rule check:
    input:
        rules.render.output.rendered,
    output:
        touch(f"{WORK}/checked"),
    log:
        f"{WORK}/logs/check.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=PIPELINE.step,
        results=lambda wildcards: PIPELINE.folder,
    shell:
        "{params.step} check {params.results:q} 2>&1 | tee {log:q}"
