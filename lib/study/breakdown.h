/* Where a table's error is: its mean by each column's values, or by bands of them. */
#ifndef TS_STUDY_BREAKDOWN_H
#define TS_STUDY_BREAKDOWN_H

#include "study/cases.h"

/* Adds "error_by", with the column of the largest effect first. `first` is the table's first case.
 */
tilesim_status ts_put_breakdown(ts_arena *arena, ts_doc doc, const ts_table *table,
                                const ts_case *first, tilesim_error **error);

#endif
