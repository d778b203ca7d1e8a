/* Watching one CTA's accesses, and what is kept of that. */
#ifndef TS_PROFILE_WATCH_H
#define TS_PROFILE_WATCH_H

#include "profile/profile.h"

enum { TS_LINE_BINS = 256 };

/* The figures in `site` are of the requests that were recorded, which may be fewer than were seen.
 */
typedef struct {
    ts_site site;
    double far_requests, near_requests;
    double *line_updates; /* of an atomic, in TS_LINE_BINS by the line's low bits */
    int64_t cta;          /* the last that it was seen in, plus 1 */
    int recorded_in_cta, near_in_cta;
} ts_site_record;

/* Sectors that a CTA reads, or writes, for the first time. */
typedef struct {
    uint64_t line;
    int site;
    uint8_t sectors;
    bool writes;
} ts_first_touch;

typedef struct {
    int64_t cta;
    ts_first_touch *touches;
    int touch_count;
    bool is_cut; /* it was too long to trace to its end */
} ts_cta_trace;

/* What one thread has gathered. Start from {0}, with `sites` for every site of the module. */
typedef struct {
    ts_arena arena;
    ts_site_record **sites;
    ts_cta_trace *traces;
    int trace_count;
    int64_t lines, near_requests;
} ts_watch_log;

typedef struct {
    uint64_t clock;
    int site, warp, first_line, line_count;
} ts_traced_request;

typedef struct {
    uint64_t line;
    uint8_t sectors;
} ts_traced_line;

typedef struct {
    ts_watcher watcher;
    ts_watch_log *log;
    const ts_cta *cta;
    ts_arena arena;
    ts_traced_request *requests;
    ts_traced_line *lines;
    int request_count, line_count;
    int warp_lines[TS_LANES], most_warp_lines;
    bool is_cut, has_failed;
} ts_watch;

void ts_watch_begin(ts_watch *watch, ts_watch_log *log, const ts_cta *cta, int most_lines);
/* reuse.c: adds the CTA to the log, and releases what the watch holds. */
tilesim_status ts_watch_end(ts_watch *watch, tilesim_error **error);

/* What the watched CTAs of a launch showed. A group is a CTA, last, after its neighbours. */
enum { TS_GROUP_CTAS = 4 };
typedef struct {
    int64_t ctas[TS_GROUP_CTAS]; /* along z, y and x, and itself; -1 for none */
} ts_cta_group;

typedef struct ts_findings {
    ts_watch_log *logs;
    int log_count;
    double *watched_warps; /* per block: its executions in the watched CTAs */
    ts_cta_group *groups;
    int group_count;
} ts_findings;

/* sites.c */
tilesim_status ts_scale_sites(ts_profile *profile, tilesim_error **error);
/* ranges.c. The sites are of one allocation, and are left in another order. */
double ts_range_bytes(const ts_profile *profile, ts_site **sites, int count);

#endif
