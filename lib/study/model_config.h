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

/* How quantised weights are stored. The names are those of `weights` in traces/layer/linear.dot. */
typedef struct {
    const char *name;
    ts_dtype dtype; /* of the tensor cores that the format is made for */
    double bits;    /* of one weight, with its share of the scales */
} ts_weight_format;

/* NULL if there is none of that name. */
const ts_weight_format *ts_weight_format_find(const char *name);

typedef struct {
#define DECLARE(name) double name;
    TS_MODEL_SIZES(DECLARE)
#undef DECLARE
    bool tied;
    bool wide_attention;            /* quantisation leaves out the attention's projections */
    int dtype;                      /* of what is not quantised; -1 if it is unknown */
    const ts_weight_format *format; /* NULL if the weights are in `dtype` */
    const char *quantisation;       /* a method that is not modelled, or NULL */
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
