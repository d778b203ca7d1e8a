/* Sorting a launch's CTAs into a few classes by their length, so that a graph need not give idle
 * and busy ones the same mean. */
#include "profile/crew.h"

/* A class takes CTAs down to this many octaves shorter than its longest. */
enum { CLASS_OCTAVES = 1 };

/* Which CTA gets the work is then the interpreter's doing. */
static bool draws_work(const ts_function *kernel) {
    for (int i = 0; i < kernel->reached_count; i++)
        for (int loop = 1; loop < kernel->reached[i]->loop_count; loop++)
            if (kernel->reached[i]->loops[loop].draws)
                return true;
    return false;
}

static void add_blocks(const ts_function *kernel, ts_block_count *to, const ts_block_tally *from,
                       double weight) {
    for (int i = 0; i < kernel->reached_count; i++)
        for (int at = kernel->reached[i]->first_block, end = at + kernel->reached[i]->block_count;
             at < end; at++) {
            to[at].warps += weight * (double)from[at].warps;
            to[at].lanes += weight * (double)from[at].lanes;
            to[at].splits += weight * (double)from[at].splits;
            to[at].slow_warps += weight * (double)from[at].slow_warps;
            to[at].slow_lanes += weight * (double)from[at].slow_lanes;
            to[at].critical += weight * (double)from[at].critical;
        }
}

tilesim_status ts_find_classes(const ts_crew *crew, double weight, ts_profile *profile,
                               tilesim_error **error) {
    const ts_function *kernel = crew->run->kernel;
    double ctas[TS_MOST_CLASSES] = {0};
    int most_classes = draws_work(kernel) ? 1 : TS_MOST_CLASSES, longest = 0;
    TS_NEW(&profile->arena, profile->blocks, kernel->module->block_count);
    for (int length = TS_LENGTHS - 1; length >= 0; length--)
        for (int i = 0; i < TS_STRATA * crew->worker_count; i++) {
            const ts_cta_sum *sum = &crew->workers[i / TS_STRATA].sums[i % TS_STRATA][length];
            double times = i % TS_STRATA == TS_DRAWN ? weight : 1;
            if (!sum->ctas)
                continue;
            if (!profile->class_count ||
                (length < longest - CLASS_OCTAVES && profile->class_count < most_classes)) {
                TS_NEW(&profile->arena, profile->classes[profile->class_count++].blocks,
                       kernel->module->block_count);
                longest = length;
            }
            ctas[profile->class_count - 1] += times * (double)sum->ctas;
            add_blocks(kernel, profile->classes[profile->class_count - 1].blocks, sum->blocks,
                       times);
            add_blocks(kernel, profile->blocks, sum->blocks, times);
        }
    int64_t left = ts_grid_ctas(crew->run);
    for (int i = 0; i < profile->class_count; i++) {
        int later = profile->class_count - 1 - i;
        profile->classes[i].ctas = later ? TS_MIN(TS_MAX(llround(ctas[i]), 1), left - later) : left;
        left -= profile->classes[i].ctas;
    }
    return TILESIM_OK;
}
