/* L2 from each batch of launches to the next. Launches know a tensor by its identity, and the
 * engine by a small number, which is the same wherever a like batch appears. */
#ifndef TS_RUN_HANDOVER_H
#define TS_RUN_HANDOVER_H

#include "run/pass.h"

typedef struct {
    uint64_t *identities; /* by number */
    int count;
} ts_memories;

/* Numbers the tensors of a batch's launches in its submissions, and among what is cached. */
tilesim_status ts_number_memories(ts_arena *arena, const ts_launch *launches, int count,
                                  ts_submission *submissions, ts_contents *cached,
                                  ts_memories *memories, tilesim_error **error);
/* Rounds what belongs to other launches, so that launches which find nearly the same L2 share one
 * simulation. */
void ts_round_contents(ts_contents *contents, double capacity_bytes);
uint64_t ts_mix_contents(uint64_t seed, const ts_contents *contents);
/* What the batch touched becomes the most recent; the rest ages as far as that pushes it. */
void ts_leave_contents(const ts_contents *own, const ts_memories *memories, double capacity_bytes,
                       ts_contents *cached);
/* What a run finds that has nothing of its own there. A benchmark flushes L2 by writing to it. */
ts_contents ts_cold_contents(const ts_request *request);
/* What an instance finds in L2 when `copies` of it, each on its own operands, go round. */
void ts_add_other_copies(ts_contents *cached, int copies, const ts_machine *machine);

#endif
