/* What the concrete and the symbolic locality analyses share. */
#ifndef TS_ANALYSIS_LOCALITY_H
#define TS_ANALYSIS_LOCALITY_H

#include "analysis/reuse.h"
#include "document/doc.h"
#include "run/run.h"

/* Binds the request, which must come to one kernel, and traces it. */
tilesim_status ts_trace_request(ts_arena *arena, const ts_request *request,
                                ts_reuse_settings settings, const ts_kernel **kernel,
                                ts_reuse **accesses, int *count, tilesim_error **error);
tilesim_status ts_put_closed_forms(ts_arena *arena, ts_doc doc, const ts_request *request,
                                   ts_reuse_settings settings, tilesim_error **error);

#endif
