"""All that knows Snakemake: the rules' helpers, the steps and the executors."""
