# A blocked, threaded matrix multiply over compilers, flags, tile sizes and threads.
# docs/sweeps.md walks through it.
name: matmul

builds:
  mm:
    source: src
    command: "words={flags}; {cc} $words -pthread -DTILE={tile} -o {out}/matmul matmul.c"
    params:
      cc: [gcc, clang]
      flags: [-O2, -O3 -march=native]
      tile: [8, 32, 128]

programs:
  matmul:
    command: "{build}/matmul {threads}"
    params: {threads: [1, 2, 4]}
    same_output: true  # a build that gets another product is never the best

threshold: 5%
budget: 0.5  # seconds for each build's verdict against the first
