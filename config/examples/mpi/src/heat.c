/* heat CELLS STEPS: heat spreading along a rod, of which each rank has a piece.
 * With -DSLOW_RANK=N, that rank relaxes its piece five times over.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SLOW_RANK
#define SLOW_RANK -1
#endif

__attribute__((noipa)) void exchange(double *rod, long cells, int rank, int ranks) {
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(rod + 1, 1, MPI_DOUBLE, left, 0, rod + cells + 1, 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(rod + cells, 1, MPI_DOUBLE, right, 1, rod, 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noipa)) void relax(const double *rod, double *next, long cells, int rank) {
    for (int pass = 0; pass < (rank == SLOW_RANK ? 5 : 1); pass++)
        for (long i = 1; i <= cells; i++)
            next[i] = (rod[i - 1] + 2 * rod[i] + rod[i + 1]) / (4 + 1e-9 * rod[i]);
}

__attribute__((noipa)) double total_heat(const double *rod, long cells) {
    double own = 0, all;
    for (long i = 1; i <= cells; i++) own += rod[i];
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long cells = atol(argv[1]) / ranks;
    double *rod = calloc(cells + 2, sizeof *rod), *next = calloc(cells + 2, sizeof *next), heat = 0;
    for (long i = 1; i <= cells; i++) rod[i] = 1 + (rank * cells + i) % 7;
    for (int step = atoi(argv[2]); step > 0; step--) {
        exchange(rod, cells, rank, ranks);
        relax(rod, next, cells, rank);
        double *last = rod;
        rod = next;
        next = last;
        heat = total_heat(rod, cells);
    }
    if (rank == 0) printf("%d ranks, heat %.6g\n", ranks, heat);
    return MPI_Finalize();
}
