/* The network between the SMs of a cluster: a crossbar, a ring or a mesh, with a queue per link. */
#ifndef TS_MODEL_NOC_H
#define TS_MODEL_NOC_H

#include "model/machine.h"

enum { TS_NOC_LINKS = 4 }; /* that leave one SM, at most */

typedef struct {
    ts_ticks served_at;
    int hops;
} ts_noc_trip;

/* `links` has TS_NOC_LINKS queues for each of the cluster's `size` SMs. */
ts_noc_trip ts_noc_send(ts_topology topology, ts_ticks *links, int size, int from, int to,
                        ts_ticks now, ts_ticks service);
int ts_noc_links_per_sm(ts_topology topology);

#endif
