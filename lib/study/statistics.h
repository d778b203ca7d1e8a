/* Order statistics and rank tests. */
#ifndef TS_STUDY_STATISTICS_H
#define TS_STUDY_STATISTICS_H

#include "base/arena.h"

/* Sorts the values, and interpolates between neighbours. NaN if there are none. */
double ts_quantile(double *values, int count, double share);
/* Kendall's tau-b; NaN if either side is all ties. */
double ts_kendall_tau(const double *a, const double *b, int count);
/* Two-sided. Exact if a sample has at most 8 values and there are no ties; otherwise by the normal
 * approximation, corrected for ties and continuity. `u` is that of `a`. Both must be sorted. */
tilesim_status ts_mann_whitney(ts_arena *arena, const double *a, int a_count, const double *b,
                               int b_count, double *u, double *p, tilesim_error **error);
/* Benjamini and Hochberg's adjusted p-values. A NaN is no test, and stays NaN. */
tilesim_status ts_adjust_p_values(ts_arena *arena, const double *p, int count, double *adjusted,
                                  tilesim_error **error);

#endif
