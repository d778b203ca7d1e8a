/* CTAs are taken in order, as a GPU starts them, so one may wait for an earlier one. One that waits
 * for a later one, as at a barrier of the whole grid, stalls. Its thread then begins another beside
 * it, for as long as the GPU would have room, and goes round them. */
#include "profile/crew.h"

#include <sched.h>
#include <stdlib.h>

enum { STALLS_TO_BEGIN = 16, HEAVY_WEIGHT = 16 /* of an atomic or a product */ };

typedef struct ts_seat {
    struct ts_seat *next;
    ts_cta *cta;
    ts_watch watch;
    bool is_taken;
} seat;

int ts_compare_ctas(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void keep_fault(ts_worker *worker, ts_cta_fault fault) {
    if (ts_is_worse(fault, worker->fault))
        worker->fault = fault;
}

/* In plain instructions. A loop that only polls depends on the host's threads, and is left out. */
static double weight_of(const ts_function *function, const ts_block *block) {
    double weight = 0;
    for (int i = 0; i < block->count && !function->loops[block->loop].polls; i++) {
        const ts_instruction *each = &function->instructions[block->first + i];
        weight +=
            ts_is_atomic(each) || each->opcode == TS_PTX_MMA || each->opcode == TS_PTX_WMMA_MMA
                ? HEAVY_WEIGHT
                : 1;
    }
    return weight;
}

static tilesim_status add_up(ts_worker *worker, const ts_cta *cta, tilesim_error **error) {
    ts_stratum stratum = worker->crew->round.stratum;
    double instructions = 0, critical = 0;
    for (const int *number = cta->tallied_blocks; number < cta->tallied_blocks + cta->tallied_count;
         number++) {
        instructions += (double)cta->tallies[*number].warps * worker->crew->weights[*number];
        critical += (double)cta->tallies[*number].critical * worker->crew->weights[*number];
    }
    ts_cta_sum *sum = &worker->sums[stratum][TS_MIN(ilogb(critical + 1), TS_LENGTHS - 1)];
    if (!sum->blocks)
        TS_NEW(&worker->log->arena, sum->blocks, cta->run->kernel->module->block_count);
    sum->ctas++;
    for (int i = 0; i < cta->tallied_count; i++) {
        int number = cta->tallied_blocks[i];
        const ts_block_tally *own = &cta->tallies[number];
        sum->blocks[number].warps += own->warps;
        sum->blocks[number].lanes += own->lanes;
        sum->blocks[number].splits += own->splits;
        sum->blocks[number].critical += own->critical;
        sum->blocks[number].slow_warps += own->slow_warps;
        sum->blocks[number].slow_lanes += own->slow_lanes;
        worker->watched_warps[number] += cta->watcher ? (double)own->warps : 0;
    }
    worker->moments[stratum].ctas++;
    worker->moments[stratum].instructions += instructions;
    worker->moments[stratum].squares += instructions * instructions;
    return TILESIM_OK;
}

static void run_out_of_memory(ts_worker *worker) {
    keep_fault(worker, (ts_cta_fault){.kind = TS_OUT_OF_MEMORY});
    atomic_store(&worker->crew->run->is_stopped, true);
}

static void leave(ts_worker *worker, seat *own) {
    own->is_taken = false;
    worker->crew->running--;
    keep_fault(worker, own->cta->fault);
    if ((own->cta->watcher && ts_watch_end(&own->watch, NULL)) || add_up(worker, own->cta, NULL))
        run_out_of_memory(worker);
}

static seat *free_seat(ts_worker *worker) {
    seat **at = &worker->seats;
    while (*at && (*at)->is_taken)
        at = &(*at)->next;
    if (!*at && (*at = ts_alloc(&worker->log->arena, 1, sizeof **at)))
        (*at)->cta = ts_cta_create(worker->crew->run, worker->uses);
    return *at && (*at)->cta ? *at : NULL;
}

static bool begin_next(ts_worker *worker, bool is_stalled) {
    ts_crew *crew = worker->crew;
    const ts_round *round = &crew->round;
    long long position = atomic_load(&crew->next),
              end = is_stalled && !round->list ? ts_grid_ctas(crew->run) - round->first
                                               : round->count;
    if (is_stalled && crew->running >= crew->resident_ctas)
        return false;
    do
        if (position >= end)
            return false;
    while (!atomic_compare_exchange_weak(&crew->next, &position, position + 1));
    int64_t index = round->list ? round->list[position] : round->first + position;
    seat *own = free_seat(worker);
    if (!own) {
        run_out_of_memory(worker);
        return false;
    }
    bool watches = round->watches_all ||
                   (round->watched && bsearch(&index, round->watched, (size_t)round->watched_count,
                                              sizeof index, ts_compare_ctas));
    ts_cta_begin(own->cta, index, watches ? &own->watch.watcher : NULL);
    ts_watch_begin(&own->watch, worker->log, own->cta, round->most_lines);
    crew->running++;
    return own->is_taken = true;
}

static void *work(void *context) {
    ts_worker *worker = context;
    ts_grid_run *run = worker->crew->run;
    int taken = 0;
    /* A CTA that only waits for another thread's should not take a later one for that. */
    for (int stalls = 0;;) {
        if (!atomic_load(&run->is_stopped) && (!taken || stalls > STALLS_TO_BEGIN))
            taken += begin_next(worker, taken);
        if (!taken)
            return NULL;
        stalls++;
        for (seat *own = worker->seats; own; own = own->next) {
            if (!own->is_taken || ts_cta_run(own->cta) == TS_CTA_STALLED)
                continue;
            leave(worker, own);
            taken--;
            stalls = 0;
        }
        if (stalls)
            sched_yield();
    }
}

tilesim_status ts_crew_open(ts_arena *arena, ts_crew *crew, ts_findings *findings,
                            tilesim_error **error) {
    const ts_module *module = crew->run->kernel->module;
    TS_NEW(arena, crew->workers, crew->worker_count);
    TS_NEW(arena, findings->logs, crew->worker_count);
    TS_NEW(arena, crew->weights, module->block_count);
    for (int f = 0; f < crew->run->kernel->reached_count; f++) {
        const ts_function *function = crew->run->kernel->reached[f];
        for (int i = 0; i < function->block_count; i++)
            crew->weights[function->first_block + i] = weight_of(function, &function->blocks[i]);
    }
    findings->log_count = crew->worker_count;
    for (int i = 0; i < crew->worker_count; i++) {
        ts_worker *worker = &crew->workers[i];
        *worker = (ts_worker){.crew = crew, .log = &findings->logs[i]};
        /* Each thread's own arena keeps what it writes off the others' cache lines. */
        TS_NEW(&worker->log->arena, worker->log->sites, module->site_count);
        TS_NEW(&worker->log->arena, worker->uses, crew->run->memory->count);
        TS_NEW(&worker->log->arena, worker->watched_warps, module->block_count);
    }
    return TILESIM_OK;
}

int64_t ts_crew_run(ts_crew *crew, ts_round round) {
    int started = 1;
    crew->round = round;
    crew->next = 0;
    while (started < TS_MIN(crew->worker_count, round.count) &&
           !pthread_create(&crew->workers[started].thread, NULL, work, &crew->workers[started]))
        started++;
    work(crew->workers);
    while (--started)
        pthread_join(crew->workers[started].thread, NULL);
    return crew->next;
}

ts_moments ts_crew_moments(const ts_crew *crew, ts_stratum stratum) {
    ts_moments sum = {0};
    for (int i = 0; i < crew->worker_count; i++) {
        const ts_moments *own = &crew->workers[i].moments[stratum];
        sum = (ts_moments){sum.ctas + own->ctas, sum.instructions + own->instructions,
                           sum.squares + own->squares};
    }
    return sum;
}

void ts_crew_close(ts_crew *crew) {
    for (int i = 0; crew->workers && i < crew->worker_count; i++)
        for (seat *own = crew->workers[i].seats; own; own = own->next)
            ts_cta_destroy(own->cta);
}
