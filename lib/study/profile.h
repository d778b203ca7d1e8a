/* Profiles of a program's kernels, from Nsight Compute, as tables. */
#ifndef TS_STUDY_PROFILE_H
#define TS_STUDY_PROFILE_H

#include "options/options.h"
#include "study/table.h"

bool ts_is_profile(const ts_table *table);
/* Replaces the profile by a row for each entry: the median over the launches whose name it matches.
 * The entries are the options "kernel" and "workload" with the definitions, or the file "entries".
 */
tilesim_status ts_profile_to_table(ts_arena *arena, const tilesim_options *options, ts_table *table,
                                   tilesim_error **error);

#endif
