/* A run repeated with one thing changed. */
#ifndef TS_STUDY_WHAT_IF_H
#define TS_STUDY_WHAT_IF_H

#include "document/doc.h"
#include "engine/run.h"

/* Adds a row for each main resource doubled, each latency halved and each neighbouring choice,
 * sorted by gain. */
tilesim_status ts_put_what_ifs(ts_doc rows, const tilesim_result *result, tilesim_error **error);

#endif
