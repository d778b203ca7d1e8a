/* How large a sample is. */
#ifndef TS_REDUCE_EFFORT_H
#define TS_REDUCE_EFFORT_H

#include "base/error.h"

typedef struct {
    double whole_executions;     /* a kernel with no more than this is run in full */
    double scattered_executions; /* the same, if its accesses make no panels */
    double executions;           /* that a sample aims at */
    /* The same where SMs queue for what they share, which takes several of them to show. */
    double contended_executions;
    int64_t least_waves;
    int64_t least_trips, least_trips_per_stage; /* of a loop, and for each stage of its pipeline */
    int64_t ctas;         /* whose accesses and lengths are looked at one by one */
    int64_t doubted_ctas; /* the same, where the first say too little of the rest */
    double counted;       /* places at which irregular work is counted */
    bool is_rough;        /* a sample that comes out too short is made up, and not taken again */
} ts_effort;

extern const ts_effort ts_usual_effort;
extern const ts_effort ts_warming_effort;   /* for a pass that only fills L2 and sets the clock */
extern const ts_effort ts_screening_effort; /* for the candidates of a search */
extern const ts_effort ts_quick_effort;     /* the smallest */

#endif
