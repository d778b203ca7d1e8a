/* How large a sample is. */
#ifndef TS_REDUCE_EFFORT_H
#define TS_REDUCE_EFFORT_H

#include "base/error.h"

typedef struct {
    double whole_executions; /* a kernel with no more than this is run in full */
    double executions;       /* that a sample aims at */
    int64_t least_waves, least_trips;
    int64_t ctas;   /* whose accesses and lengths are looked at one by one */
    double counted; /* places at which irregular work is counted */
} ts_effort;

#endif
