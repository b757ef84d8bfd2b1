# Two builds of three small C programs. v2 holds one true regression and one true gain.
# Run it with `profmatrix campaign`; then put your own builds and programs in their place.
# Paths start at this file's folder.
name: demo

builds:  # the first is the baseline
  v1: {source: examples/demo, command: "sh build.sh {out} -DVERSION=1"}
  v2: {source: examples/demo, command: "sh build.sh {out} -DVERSION=2"}
  # old: {path: out/old}                                   # already built
  # main: {git: ., rev: main, command: "make OUT={out}"}   # built from a commit

programs:
  matmul:
    command: "{build}/matmul {n}"  # split as a shell would, but never run by one
    params: {n: [200, 320]}        # a cell for each value
    same_output: true              # a build that prints something else gets no verdict
  sort:
    command: "{build}/sort {n}"
    params: {n: [100000, 300000]}
    same_output: true
    # inputs: [data/keys.bin]      # what it reads counts anyway; these count even unread
  primes:
    command: "{build}/primes {limit} 2"
    params: {limit: [200000, 500000]}
    same_output: true
    timeout: 120                   # seconds for one execution

profilers: [time, perf-stat, callgrind]  # `profmatrix status` lists them all
threshold: 0.05  # the smallest change worth a verdict
budget: 4        # seconds for a pair's rounds; it stops sooner once the verdict is clear
# repeats: 20    # or a fixed number of rounds
