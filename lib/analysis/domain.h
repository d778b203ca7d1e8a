/* Launch domains that are not boxes, and their exact maps from a linear index. */
#ifndef TS_ANALYSIS_DOMAIN_H
#define TS_ANALYSIS_DOMAIN_H

#include "base/arena.h"
#include "base/text.h"

enum { TS_MAX_CELLS = 512 };

/* A simplex holds the points with side > p[0] >= p[1] (>= p[2]). A fractal holds those whose
 * digits, in base `scale`, form a kept cell at every level. */
typedef struct {
    int dimensions;
    int scale, cell_count, levels; /* scale is 0 for a simplex */
    int cells[TS_MAX_CELLS];       /* x + scale * (y + scale * z) */
    int64_t side, points;
} ts_domain;

/* A side of 0 takes a default. */
tilesim_status ts_domain_make(const char *name, int64_t side, ts_domain *domain,
                              tilesim_error **error);
void ts_domain_map(const ts_domain *domain, int64_t index, int64_t *point);
/* The inverse of the map; -1 for a point outside. */
int64_t ts_domain_index(const ts_domain *domain, const int64_t *point);
void ts_domain_print_cuda(const ts_domain *domain, ts_text *text);

#endif
