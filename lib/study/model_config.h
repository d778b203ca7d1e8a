/* A language model's shape, from a Hugging Face config.json. */
#ifndef TS_STUDY_MODEL_CONFIG_H
#define TS_STUDY_MODEL_CONFIG_H

#include "base/dtype.h"
#include "base/file.h"
#include "document/doc.h"

extern const ts_file_kind ts_model_files;

/* The sizes are the parameters of traces/layer/decoder.dot that have the same names. */
#define TS_MODEL_SIZES(X)                                                                          \
    X(layers)                                                                                      \
    X(hidden)                                                                                      \
    X(vocabulary)                                                                                  \
    X(heads)                                                                                       \
    X(kv_heads)                                                                                    \
    X(head_dim)                                                                                    \
    X(v_dim)                                                                                       \
    X(window)                                                                                      \
    X(window_layers)                                                                               \
    X(latent)                                                                                      \
    X(q_latent) X(rope) X(inter) X(expert_layers) X(experts) X(topk) X(expert_inter) X(shared_inter)

typedef struct {
#define DECLARE(name) double name;
    TS_MODEL_SIZES(DECLARE)
#undef DECLARE
    bool tied;
    int dtype;                /* of the weights; -1 if the config does not settle it */
    const char *quantisation; /* a method that is not modelled, or NULL */
    ts_where where;
} ts_model;

/* Adds a sentence to `derived` for each value that the file does not state. */
tilesim_status ts_model_load(ts_arena *arena, const char *name, ts_model *model, ts_doc derived,
                             tilesim_error **error);

/* On one GPU of `tp`. Quantisation narrows the matrices of the layers, and leaves the rest. */
typedef struct {
    double matrices, others;
} ts_weight_count;

ts_weight_count ts_model_weights(const ts_model *model, double tp);
/* Elements that one layer caches for each token, on one GPU. */
double ts_model_cached_elements(const ts_model *model, double tp);

#endif
