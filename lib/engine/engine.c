/* The event loop, and the choice between running every node and running a sample. */
#include "engine/state.h"

#include <inttypes.h>
#include <math.h>

enum {
    DEFAULT_BUDGET = 100000,
    CHEAP_EXECUTIONS = 3000000,
    MOST_SAMPLED = 30000000,
    EVENTS_BETWEEN_POLLS = 1 << 14
};

#define TELLING_DRAM_SHARE 0.4
#define LATEST_TICKS (INT64_C(1) << 60)

static tilesim_status report_trouble(const ts_engine *engine, tilesim_error **error) {
    const ts_node *node = engine->misused;
    TS_TRY(ts_fault_report(&engine->fault, error));
    if (node)
        return TS_BAD(
            node->syntax->where,
            "'%s' names %s %" PRId64 ", which does not exist; keep it from 0 to the count less 1",
            node->syntax->name, node->peer ? "peer or member" : "member", engine->misused_value);
    if (engine->now > LATEST_TICKS)
        return TS_BAD(engine->kernel->graph->loops[0].where,
                      "overflow: the run takes over 2^50 cycles; use smaller sizes");
    return TILESIM_OK;
}

static tilesim_status run_events(ts_engine *engine, tilesim_error **error) {
    const ts_launch_settings *settings = engine->settings;
    for (int i = 0; i < engine->slot_count; i++)
        ts_dispatch_fill(engine, &engine->slots[i],
                         ts_to_ticks(engine->machine->ticks[TS_KEY_LAUNCH_START]));
    for (unsigned events = 1; engine->events.count && engine->now <= LATEST_TICKS; events++) {
        ts_heap_entry event = ts_heap_pop(&engine->events);
        int64_t id = ts_heap_id(event);
        engine->now = ts_heap_key(event);
        if (id < engine->member_count)
            ts_member_resume(engine, &engine->members[id]);
        else
            ts_dispatch_retire(engine, &engine->slots[id - engine->member_count]);
        if (events % EVENTS_BETWEEN_POLLS)
            continue;
        TS_TRY(report_trouble(engine, error));
        if (ts_is_cancelled(settings->cancel))
            return TS_CANCELLED();
    }
    TS_TRY(report_trouble(engine, error));
    return engine->busy_slots ? ts_report_deadlock(engine, error) : TILESIM_OK;
}

static double dirty_bytes(const ts_remnants *remnants) {
    double bytes = 0;
    for (int i = 0; remnants && i < remnants->count; i++)
        bytes += remnants->items[i].dirty_bytes;
    return bytes;
}

/* A sample leaves less in L2 than the whole run: what it skipped would have filled the rest. */
static void top_up(const ts_kernel *kernel, double capacity_bytes, ts_outcome *outcome) {
    ts_remnants *remnants = &outcome->remnants;
    double room = 0, wanted = 0, more[TS_MAX_REMNANTS] = {0}, dirty[TS_MAX_REMNANTS] = {0};
    for (int i = 0; i < remnants->count; i++) {
        ts_remnant *remnant = &remnants->items[i];
        room += remnant->tensor >= 0 ? remnant->room_bytes : 0;
        if (remnant->tensor < 0 || remnant->share <= 0)
            continue;
        double brought = 0, bytes = ts_tensor_bytes(&kernel->tensors[remnant->tensor]);
        for (int n = 0; n < kernel->node_count; n++)
            if (kernel->nodes[n].access && kernel->nodes[n].access->tensor == remnant->tensor) {
                brought += outcome->tallies[n].of[TS_TALLY_MISSED_BYTES];
                dirty[i] += outcome->tallies[n].of[TS_TALLY_DIRTIED_BYTES];
            }
        more[i] = fmax(fmin((brought + dirty[i]) / bytes, 1) / remnant->share - 1, 0);
        wanted += more[i] * remnant->room_bytes;
    }
    double granted = wanted > 0 ? fmin(fmax(capacity_bytes - room, 0) / wanted, 1) : 0;
    ts_remnants before = *remnants;
    remnants->count = 0;
    for (int i = 0; i < before.count; i++) {
        ts_remnant remnant = before.items[i];
        double growth = 1 + granted * more[i];
        remnant.share *= growth;
        remnant.room_bytes *= growth;
        remnant.dirty_bytes =
            fmin(remnant.dirty_bytes * growth, fmax(dirty[i], remnant.dirty_bytes));
        ts_remnants_push(remnants, remnant, capacity_bytes + 1);
    }
}

/* `*trusted` is false if the sample proved unlike the rest of the kernel. */
static tilesim_status run_once(ts_engine *engine, const ts_node_work *work, ts_outcome *outcome,
                               bool *trusted, tilesim_error **error) {
    const ts_kernel *kernel = engine->kernel;
    const ts_machine *machine = engine->machine;
    const ts_remnants *before = engine->settings->remnants;
    bool sampled = engine->sampling->active;
    if (before)
        engine->l2.remnants = *before;
    engine->dram = ts_dram_make(machine);
    TS_NEW(kernel->arena, engine->tallies, kernel->node_count);
    if (sampled)
        TS_NEW(kernel->arena, engine->skipped.tallies, kernel->node_count);
    TS_TRY(ts_l2_init(&engine->l2, machine, kernel,
                      ts_most_executions(kernel) * engine->plan->program_count, sampled, error));
    TS_TRY(ts_dispatch_init(engine, error));
    TS_TRY(run_events(engine, error));

    *outcome = (ts_outcome){.ticks = (double)TS_MAX(engine->end, engine->dram.free_at),
                            .tallies = engine->tallies,
                            .dram_write_bytes = engine->written_back_bytes,
                            .resident_ticks = engine->resident_ticks};
    for (int i = 0; i < kernel->node_count; i++)
        if (!kernel->nodes[i].hidden)
            outcome->simulated_executions += engine->tallies[i].of[TS_TALLY_EXECUTIONS] /
                                             ts_node_members(kernel, &kernel->nodes[i]);
    TS_TRY(ts_l2_summarise(&engine->l2, kernel, &outcome->remnants, error));
    *trusted = !sampled || ts_extrapolate(machine, kernel, engine->plan->costs, work,
                                          &engine->skipped, outcome);
    if (sampled) {
        if (engine->l2.age_bytes <= engine->l2.capacity_bytes)
            top_up(kernel, engine->l2.capacity_bytes, outcome);
        double dirtied = dirty_bytes(before);
        for (int i = 0; i < kernel->node_count; i++)
            dirtied += outcome->tallies[i].of[TS_TALLY_DIRTIED_BYTES];
        outcome->dram_write_bytes = fmax(dirtied - dirty_bytes(&outcome->remnants), 0);
    }
    ts_account(machine, kernel, engine->plan->costs, outcome);
    for (int unit = 0; unit < TS_UNITS; unit++)
        outcome->ticks = fmax(outcome->ticks, outcome->busy_ticks[unit]);
    return TILESIM_OK;
}

tilesim_status ts_simulate_kernel(const ts_machine *machine, const ts_kernel *kernel,
                                  const ts_launch_settings *settings, ts_outcome *outcome,
                                  tilesim_error **error) {
    ts_plan plan;
    TS_TRY(ts_plan_make(&plan, machine, kernel, settings->ignored, error));
    double budget = settings->budget ? settings->budget : DEFAULT_BUDGET,
           visits = ts_most_executions(kernel);
    ts_node_work *work = NULL;
    if (visits > (settings->exact ? (double)TS_MAX_EXECUTIONS : budget)) {
        TS_TRY(ts_count_work(kernel, &work, error));
        visits = (double)kernel->ctas;
        for (int i = 0; i < kernel->node_count; i++)
            visits += work[i].visits;
    }
    for (bool trusted = false; !trusted; budget *= 4) {
        ts_sampling sampling = {0};
        if (work && !settings->exact)
            TS_TRY(ts_sampling_choose(&sampling, kernel, work, budget, error));
        bool hopeless = !sampling.active || sampling.visits > MOST_SAMPLED || visits > 0x1p62;
        if (hopeless && visits > (double)TS_MAX_EXECUTIONS)
            return TS_BAD(kernel->graph->loops[0].where,
                          "%.3g node executions are over the limit of 4e9 that can be "
                          "simulated one by one; %s",
                          visits,
                          settings->exact ? "leave out --exact"
                                          : "no steady state appears, so use smaller sizes");
        if (settings->observer)
            settings->observer->observe(settings->observer, NULL);
        ts_engine engine = {.machine = machine,
                            .kernel = kernel,
                            .settings = settings,
                            .plan = &plan,
                            .sampling = &sampling};
        TS_TRY(run_once(&engine, work, outcome, &trusted, error));
        /* Misses come in bursts that a short window can misjudge, so where they matter and a larger
         * sample is still cheap, it is taken. */
        if (sampling.active && budget == DEFAULT_BUDGET && visits < CHEAP_EXECUTIONS)
            trusted &= outcome->busy_ticks[TS_UNIT_DRAM] < TELLING_DRAM_SHARE * outcome->ticks;
    }
    return TILESIM_OK;
}
