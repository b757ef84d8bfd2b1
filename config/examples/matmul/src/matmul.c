/* C = A B in tiles of TILE x TILE, with the rows of tiles dealt out to threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define N 768
#define MOST_THREADS 64

_Static_assert(N % TILE == 0, "TILE must divide N");

static float a[N][N], b[N][N], c[N][N];
static long threads;

static void add_tile(int top, int middle, int left) {
    for (int i = top; i < top + TILE; i++)
        for (int k = middle; k < middle + TILE; k++)
            for (int j = 0; j < TILE; j++) c[i][left + j] += a[i][k] * b[k][left + j];
}

static void *multiply(void *thread) {
    for (long top = (long)thread * TILE; top < N; top += threads * TILE)
        for (int middle = 0; middle < N; middle += TILE)
            for (int left = 0; left < N; left += TILE) add_tile((int)top, middle, left);
    return NULL;
}

int main(int argc, char **argv) {
    threads = argc == 2 ? atol(argv[1]) : 0;
    if (threads < 1 || threads > MOST_THREADS) {
        fprintf(stderr, "usage: matmul THREADS, from 1 to %d\n", MOST_THREADS);
        return 2;
    }
    /* Small whole numbers, so that every order of adding gives the same product. */
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            a[i][j] = (float)((i + j) % 7);
            b[i][j] = (float)((i ^ j) % 5);
        }

    pthread_t workers[MOST_THREADS];
    for (long t = 1; t < threads; t++)
        if (pthread_create(&workers[t], NULL, multiply, (void *)t)) return 1;
    multiply(NULL);
    for (long t = 1; t < threads; t++) pthread_join(workers[t], NULL);

    double sum = 0;
    for (int i = 0; i < N; i++) sum += c[i][i] + c[i][N - 1 - i];
    printf("%.0f\n", sum);
    return 0;
}
