#include "study/model_config.h"

#include "base/names.h"
#include <math.h>
#include <string.h>

const ts_file_kind ts_model_files = {"model", "models/", ".json", NULL};

static const char *const families[] = {"llama",       "mistral",   "qwen2",     "qwen3",
                                       "mixtral",     "qwen2_moe", "qwen3_moe", "deepseek_v2",
                                       "deepseek_v3", "gpt_oss",   NULL};

static const ts_weight_format formats[] = {{"fp8", TS_FP8, 8},
                                           {"fp8_block", TS_FP8, 8 + 32.0 / (128 * 128)},
                                           {"nvfp4", TS_FP4, 4 + 8.0 / 16},
                                           {"mxfp4", TS_FP4, 4 + 8.0 / 32},
                                           {"int4", TS_BF16, 4 + 16.0 / 128}};

const ts_weight_format *ts_weight_format_find(const char *name) {
    for (int i = 0; i < TS_COUNT(formats); i++)
        if (ts_equal(formats[i].name, name))
            return &formats[i];
    return NULL;
}

typedef struct {
    ts_source source;
    const json_t *outer, *text; /* the same, unless the language model is nested */
    ts_doc derived;
    ts_model *model;
    const char *family;
} reader;

/* Null means the same as absent. */
static const json_t *value_of(const reader *in, const char *key) {
    const json_t *value = json_object_get(in->text, key);
    return json_is_null(value) ? NULL : value;
}

static const json_t *value_anywhere(const reader *in, const char *key) {
    const json_t *value = value_of(in, key) ? value_of(in, key) : json_object_get(in->outer, key);
    return json_is_null(value) ? NULL : value;
}

static ts_where where_of(const reader *in, const char *key) {
    const char *found = strstr(in->source.text, ts_phrase_of("\"%s\"", key).text);
    ts_where where = {in->source.path, 1};
    for (const char *c = in->source.text; found && c < found; c++)
        where.line += *c == '\n';
    return where;
}

/* Leaves `*size` as it is if the key is absent, which is an error if `least` is above that. */
static tilesim_status read_size(const reader *in, const char *key, double least, double *size,
                                tilesim_error **error) {
    const json_t *value = value_of(in, key);
    if (!value && *size < least)
        return TS_BAD(where_of(in, key), "the config has no %s; add it, from the model's card",
                      key);
    if (!value)
        return TILESIM_OK;
    *size = json_is_number(value) ? json_number_value(value) : NAN;
    if (!(*size >= least && *size <= 1e8) || *size != floor(*size))
        return TS_BAD(where_of(in, key), "%s is not a whole number from %.0f to 1e8; correct it",
                      key, least);
    return TILESIM_OK;
}

static tilesim_status read_family(reader *in, tilesim_error **error) {
    const char *type = json_string_value(value_anywhere(in, "model_type"));
    const char *class_name = ts_text_at(value_anywhere(in, "architectures"), "0");
    for (const char *const *family = families; *family; family++) {
        ts_phrase squeezed = {{0}};
        for (size_t from = 0, to = 0; (*family)[from]; from++)
            if ((*family)[from] != '_')
                squeezed.text[to++] = (*family)[from];
        if (type ? ts_equal(type, *family)
                 : ts_equal_nocase(class_name, ts_phrase_of("%sForCausalLM", squeezed.text).text))
            in->family = *family;
    }
    if (!in->family)
        return TS_BAD(where_of(in, "model_type"),
                      "the architecture '%s' is not supported; use llama, mistral, mixtral, qwen2, "
                      "qwen3, qwen2_moe, qwen3_moe, deepseek_v2, deepseek_v3 or gpt_oss, or edit "
                      "the `decoder` graph",
                      type          ? type
                      : *class_name ? class_name
                                    : "(no model_type)");
    return TILESIM_OK;
}

static tilesim_status read_latent_attention(const reader *in, tilesim_error **error) {
    ts_model *model = in->model;
    TS_TRY(read_size(in, "q_lora_rank", 0, &model->q_latent, error));
    TS_TRY(read_size(in, "qk_rope_head_dim", 2, &model->rope, error));
    TS_TRY(read_size(in, "qk_nope_head_dim", 1, &model->head_dim, error));
    TS_TRY(read_size(in, "v_head_dim", 1, &model->v_dim, error));
    model->head_dim += model->rope;
    model->kv_heads = 1;
    return TILESIM_OK;
}

static tilesim_status read_attention(const reader *in, tilesim_error **error) {
    ts_model *model = in->model;
    TS_TRY(read_size(in, "num_attention_heads", 1, &model->heads, error));
    TS_TRY(read_size(in, "kv_lora_rank", ts_starts_with(in->family, "deepseek"), &model->latent,
                     error));
    if (model->latent)
        return read_latent_attention(in, error);
    model->kv_heads = model->heads;
    if (!value_of(in, "num_key_value_heads"))
        ts_put_format(in->derived, NULL, "num_key_value_heads = num_attention_heads = %.0f",
                      model->heads);
    TS_TRY(read_size(in, "num_key_value_heads", 1, &model->kv_heads, error));
    if (fmod(model->heads, model->kv_heads) != 0)
        return TS_BAD(where_of(in, "num_key_value_heads"),
                      "%.0f KV heads do not divide %.0f heads; correct one", model->kv_heads,
                      model->heads);
    if (!value_of(in, "head_dim") && fmod(model->hidden, model->heads) == 0) {
        model->head_dim = model->hidden / model->heads;
        ts_put_format(in->derived, NULL, "head_dim = hidden_size / num_attention_heads = %.0f",
                      model->head_dim);
    }
    TS_TRY(read_size(in, "head_dim", 1, &model->head_dim, error));
    model->v_dim = model->head_dim;
    return TILESIM_OK;
}

static tilesim_status read_window(const reader *in, tilesim_error **error) {
    ts_model *model = in->model;
    const json_t *types = value_of(in, "layer_types");
    bool opts_in = ts_starts_with(in->family, "qwen");
    double full_layers = 0;
    if (json_is_false(value_of(in, "use_sliding_window")) ||
        (opts_in && !value_of(in, "use_sliding_window")))
        return TILESIM_OK;
    TS_TRY(read_size(in, "sliding_window", 0, &model->window, error));
    TS_TRY(read_size(in, "max_window_layers", 0, &full_layers, error));
    if (json_array_size(types))
        full_layers = model->layers;
    for (size_t i = 0; i < json_array_size(types); i++)
        full_layers -= ts_equal(ts_text_at(json_array_get(types, i), ""), "sliding_attention");
    model->window_layers =
        model->window ? fmin(fmax(model->layers - full_layers, 0), model->layers) : 0;
    return TILESIM_OK;
}

static bool is_listed(const json_t *list, int layer) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_integer_value(json_array_get(list, i)) == layer)
            return true;
    return false;
}

static tilesim_status read_experts(const reader *in, tilesim_error **error) {
    ts_model *model = in->model;
    double leading = 0, every = 1, step = 1, shared = 0;
    TS_TRY(read_size(in, "num_local_experts", 0, &model->experts, error));
    TS_TRY(read_size(in, "n_routed_experts", 0, &model->experts, error));
    TS_TRY(read_size(in, "num_experts",
                     ts_equal(in->family, "mixtral") || ts_ends_with(in->family, "_moe"),
                     &model->experts, error));
    if (!model->experts)
        return read_size(in, "intermediate_size", 1, &model->inter, error);
    TS_TRY(read_size(in, "num_experts_per_tok", 1, &model->topk, error));
    TS_TRY(read_size(
        in, value_of(in, "moe_intermediate_size") ? "moe_intermediate_size" : "intermediate_size",
        1, &model->expert_inter, error));
    TS_TRY(read_size(in, "n_shared_experts", 0, &shared, error));
    model->shared_inter = shared * model->expert_inter;
    TS_TRY(read_size(in, "shared_expert_intermediate_size", 0, &model->shared_inter, error));
    TS_TRY(read_size(in, "first_k_dense_replace", 0, &leading, error));
    TS_TRY(read_size(in, "moe_layer_freq", 1, &every, error));
    TS_TRY(read_size(in, "decoder_sparse_step", 1, &step, error));
    if (model->topk > model->experts)
        return TS_BAD(where_of(in, "num_experts_per_tok"),
                      "%.0f experts per token, of only %.0f; correct one", model->topk,
                      model->experts);
    for (int layer = (int)leading; layer < (int)model->layers; layer++)
        model->expert_layers += layer % (int)every == 0 && (layer + 1) % (int)step == 0 &&
                                !is_listed(value_of(in, "mlp_only_layers"), layer);
    return read_size(in, "intermediate_size", model->expert_layers < model->layers, &model->inter,
                     error);
}

/* The format that one of the usual quantisers describes, or "". */
static const char *format_named_by(const json_t *quantisation) {
    const char *method = ts_text_at(quantisation, "quant_method"),
               *algorithm = ts_text_at(quantisation, "quant_algo");
    const json_t *group = ts_json_at(quantisation, "config_groups/group_0/weights");
    double bits = ts_number_at(group, "num_bits");
    bool is_float = ts_equal(ts_text_at(group, "type"), "float");
    if (strstr(method, "fp8") || ts_equal_nocase(algorithm, "fp8") || (is_float && bits == 8))
        return json_array_size(json_object_get(quantisation, "weight_block_size")) ||
                       json_array_size(json_object_get(group, "block_structure"))
                   ? "fp8_block"
                   : "fp8";
    if (ts_equal(method, "mxfp4") ||
        (is_float && bits == 4 && ts_number_at(group, "group_size") == 32))
        return "mxfp4";
    if (ts_equal_nocase(algorithm, "nvfp4") || (is_float && bits == 4))
        return "nvfp4";
    if (ts_equal(method, "awq") || ts_equal(method, "gptq"))
        bits = ts_number_at(quantisation, "bits");
    return bits == 4 ? "int4" : "";
}

/* Whether a pattern such as "re:.*self_attn.*" names the whole module, and not one of its parts. */
static bool lists_attention(const json_t *patterns) {
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *found = strstr(ts_text_at(json_array_get(patterns, i), ""), "self_attn");
        if (found && !strpbrk(found + strlen("self_attn"), "_abcdefghijklmnopqrstuvwxyz"))
            return true;
    }
    return false;
}

static tilesim_status read_dtype(ts_arena *arena, const reader *in, tilesim_error **error) {
    ts_model *model = in->model;
    const json_t *stated = value_anywhere(in, "dtype") ? value_anywhere(in, "dtype")
                                                       : value_anywhere(in, "torch_dtype");
    const char *name = ts_text_at(stated, "");
    model->dtype =
        stated ? ts_dtype_find(ts_starts_with(name, "torch.") ? name + strlen("torch.") : name)
               : TS_BF16;
    if (!stated)
        ts_put_text(in->derived, NULL, "dtype = bf16, since the config states none");
    const json_t *quantisation = value_anywhere(in, "quantization_config");
    model->format = ts_weight_format_find(format_named_by(quantisation));
    if (model->format)
        ts_put_format(in->derived, NULL, "the layers' weights are %s, from quantization_config",
                      model->format->name);
    else if (quantisation)
        TS_NEED(model->quantisation = ts_strdup(arena, ts_text_at(quantisation, "quant_method")));
    model->wide_attention =
        lists_attention(json_object_get(quantisation, "ignore")) ||
        lists_attention(json_object_get(quantisation, "modules_to_not_convert")) ||
        (quantisation && ts_equal(in->family, "gpt_oss"));
    if (model->wide_attention)
        ts_put_text(in->derived, NULL, "the attention's projections are not quantised");
    model->where = where_of(in, quantisation ? "quantization_config" : "torch_dtype");
    return TILESIM_OK;
}

static tilesim_status read_model(ts_arena *arena, reader *in, tilesim_error **error) {
    enum { MOST_LAYERS = 100000 };
    ts_model *model = in->model;
    const json_t *nested = json_object_get(in->outer, "text_config");
    in->text = json_is_object(nested) ? nested : in->outer;
    if (json_is_object(nested))
        ts_put_text(in->derived, NULL, "only the language model in text_config is simulated");
    TS_TRY(read_family(in, error));
    TS_TRY(read_size(in, "num_hidden_layers", 1, &model->layers, error));
    if (model->layers > MOST_LAYERS)
        return TS_BAD(where_of(in, "num_hidden_layers"), "over the limit of %d layers; correct it",
                      MOST_LAYERS);
    TS_TRY(read_size(in, "hidden_size", 1, &model->hidden, error));
    TS_TRY(read_size(in, "vocab_size", 1, &model->vocabulary, error));
    model->tied = json_is_true(value_anywhere(in, "tie_word_embeddings"));
    if (!value_anywhere(in, "tie_word_embeddings"))
        ts_put_text(in->derived, NULL,
                    "tie_word_embeddings = false, since the config does not state it");
    TS_TRY(read_attention(in, error));
    TS_TRY(read_window(in, error));
    TS_TRY(read_experts(in, error));
    return read_dtype(arena, in, error);
}

tilesim_status ts_model_load(ts_arena *arena, const char *name, ts_model *model, ts_doc derived,
                             tilesim_error **error) {
    reader in = {.derived = derived, .model = model};
    *model = (ts_model){0};
    if (ts_is_folder(name)) {
        char *path;
        size_t length = strlen(name);
        TS_NEW(arena, path, length + sizeof "/config.json");
        memcpy(path, name, length + 1);
        memcpy(path + length, "/config.json", sizeof "/config.json");
        TS_TRY(ts_source_read(arena, path, &in.source, error));
    } else {
        TS_TRY(ts_source_find(arena, &ts_model_files, name, NULL, TS_NOWHERE, &in.source, error));
    }
    /* Python writes these words into JSON, and no key that is read here can hold them. */
    for (const char *const *word = (const char *const[]){"-Infinity", "Infinity", "NaN", NULL};
         *word; word++)
        for (char *at = in.source.text; (at = strstr(at, *word)); *at = '0')
            memset(at, ' ', strlen(*word));
    json_error_t fault;
    json_t *json = json_loads(in.source.text, JSON_REJECT_DUPLICATES, &fault);
    if (!json && (json_error_code(&fault) == json_error_out_of_memory || !fault.text[0]))
        return TS_NO_MEMORY();
    if (!json)
        return TS_BAD(((ts_where){in.source.path, TS_MAX(fault.line, 1)}),
                      "JSON syntax error: %s; use config.json as the hub serves it", fault.text);
    in.outer = json;
    tilesim_status status = read_model(arena, &in, error);
    json_decref(json);
    return status;
}

ts_weight_count ts_model_weights(const ts_model *m, double tp) {
    double heads = m->heads / tp, attention = m->hidden * heads * m->v_dim;
    if (m->latent)
        attention += m->hidden * (m->q_latent + m->latent + m->rope) +
                     (m->q_latent ? m->q_latent : m->hidden) * heads * m->head_dim +
                     m->latent * heads * (m->head_dim - m->rope + m->v_dim);
    else
        attention += m->hidden * m->head_dim * (heads + 2 * ceil(m->kv_heads / tp));
    double widths =
        (m->layers - m->expert_layers) * ceil(m->inter / tp) +
        m->expert_layers * (m->experts * ceil(m->expert_inter / tp) + ceil(m->shared_inter / tp));
    double norms = m->layers * (2 * m->hidden + m->q_latent + m->latent) + m->hidden;
    return (ts_weight_count){!m->wide_attention * m->layers * attention + 3 * m->hidden * widths,
                             m->wide_attention * m->layers * attention +
                                 (m->tied ? 1 : 2) * ceil(m->vocabulary / tp) * m->hidden + norms +
                                 m->expert_layers * m->experts * m->hidden};
}

double ts_model_cached_elements(const ts_model *model, double tp) {
    return model->latent ? model->latent + model->rope
                         : 2 * ceil(model->kv_heads / tp) * model->head_dim;
}
