# Strong scaling, and a build in which rank 1 holds the others up.
#   profmatrix campaign config/examples/mpi/campaign.yaml --executor slurm
builds:
  even: {source: src, command: "mpicc -O2 -g -o {out}/heat heat.c"}
  slow: {source: src, command: "mpicc -O2 -g -DSLOW_RANK=1 -o {out}/heat heat.c"}
programs:
  heat:
    command: "{build}/heat 4000000 100"
    params: {ranks: [1, 2, 4]}
    launcher: mpirun -n {ranks}
    resources: {tasks: "{ranks}", runtime: 5m}
    expect: 'ranks, heat'
profilers: [time, perf-record]
repeats: 8
