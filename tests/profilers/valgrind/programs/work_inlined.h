static volatile long sink;

static inline __attribute__((always_inline)) void mix(long value) { sink += value * 7; }
