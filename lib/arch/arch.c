#include "arch/arch.h"

#include "base/limits.h"
#include "base/names.h"
#include <stdlib.h>
#include <string.h>

const ts_key_info ts_keys[TS_KEYS] = {
#define KEY(identifier, name, dimension, least, most, feature, meaning)                            \
    {name, dimension, least, most, TS_USES_##feature, meaning},
#include "arch/keys.def"
#undef KEY
};

static const char *const topologies[TS_TOPOLOGIES + 1] = {
    [TS_CROSSBAR] = "crossbar", [TS_RING] = "ring", [TS_MESH] = "mesh"};
const char *const ts_price_names[TS_PRICES + 1] = {
    [TS_PRICE_FMA] = "fma",     [TS_PRICE_ALU] = "alu",         [TS_PRICE_SFU] = "sfu",
    [TS_PRICE_FP64] = "fp64",   [TS_PRICE_SHUFFLE] = "shuffle", [TS_PRICE_ISSUE] = "issue",
    [TS_PRICE_FLOPS] = "flops", [TS_PRICE_USEFUL] = "useful"};

int ts_key_find(const char *name) {
    for (int key = 0; key < TS_KEYS; key++)
        if (ts_equal(ts_keys[key].name, name))
            return key;
    return -1;
}

tilesim_status ts_key_require(const char *name, ts_where where, ts_key *key,
                              tilesim_error **error) {
    int found = ts_key_find(name);
    if (found >= 0) {
        *key = (ts_key)found;
        return TILESIM_OK;
    }
    ts_suggestion suggestion = {.wanted = name};
    for (int i = 0; i < TS_KEYS; i++)
        ts_suggest(&suggestion, ts_keys[i].name);
    return TS_BAD(where, "unknown architecture key '%s'; %s (`tilesim arch h100` lists them all)",
                  name, ts_suggestion_remedy(&suggestion).text);
}

int ts_arch_find_op(const tilesim_arch *arch, const char *name) {
    for (int i = 0; i < arch->op_count; i++)
        if (ts_equal(arch->ops[i].name, name))
            return i;
    return -1;
}

/* Splits "ops.NAME.PRICE"; returns the price's text, or NULL. */
static const char *split_op_key(const char *name, ts_phrase *op) {
    const char *start = name + strlen("ops."), *dot = strchr(start, '.');
    *op = ts_phrase_of("%.*s", dot ? (int)(dot - start) : 0, start);
    return dot && dot > start ? dot + 1 : NULL;
}

static tilesim_status assign_price(tilesim_arch *arch, const char *name, const char *value,
                                   ts_where where, tilesim_error **error) {
    ts_phrase op;
    const char *leaf = split_op_key(name, &op);
    int price = leaf ? ts_word_index(ts_price_names, leaf) : -1,
        index = ts_arch_find_op(arch, op.text);
    if (price < 0)
        return TS_BAD(where, "unknown key '%s': an operation's keys are ops.NAME.PRICE; %s", name,
                      ts_remedy_from_words(ts_price_names, leaf ? leaf : "").text);
    double number;
    if (!ts_parse_number(value, &number) || number < 0 || number > 1e6)
        return TS_BAD(where, "%s is '%s'; give a number from 0 to 1000000", name, value);
    if (index < 0) {
        if (arch->op_count == TS_MAX_VECTOR_OPS || strlen(op.text) >= sizeof arch->ops[0].name)
            return TS_BAD(where,
                          "over the limit of %d operations with names of 31 bytes; drop '%s'",
                          TS_MAX_VECTOR_OPS, op.text);
        index = arch->op_count++;
        memcpy(arch->ops[index].name, op.text, strlen(op.text) + 1);
    }
    arch->ops[index].price[price] = number;
    return TILESIM_OK;
}

static double to_base(ts_quantity quantity, ts_dimension dimension, double clock_hz) {
    if (!quantity.in_cycles)
        return quantity.value;
    return dimension == TS_DURATION ? quantity.value / clock_hz : quantity.value * clock_hz;
}

static tilesim_status parse_value(ts_key key, const char *value, ts_where where,
                                  ts_quantity *quantity, tilesim_error **error) {
    const ts_key_info *info = &ts_keys[key];
    if (key == TS_KEY_NOC_TOPOLOGY) {
        *quantity = (ts_quantity){ts_word_index(topologies, value), false};
        if (quantity->value < 0)
            return TS_BAD(where, "noc.topology is '%s'; %s", value,
                          ts_remedy_from_words(topologies, value).text);
        return TILESIM_OK;
    }
    if (!ts_quantity_parse(value, info->dimension, quantity))
        return TS_BAD(where, "%s is '%s'; give %s", info->name, value,
                      ts_quantity_example(info->dimension));
    double base = to_base(*quantity, info->dimension, 1e9);
    bool vanishing = base > 0 && ((info->dimension == TS_BANDWIDTH && base < 1e6) ||
                                  (info->dimension == TS_PLAIN && base < 1e-3));
    if (base < info->least || base > info->most || vanishing)
        return TS_BAD(where, "%s is %s, which no GPU can have; give %s, from %s to %s", info->name,
                      value, ts_quantity_example(info->dimension),
                      ts_quantity_format((ts_quantity){info->least, false}, info->dimension).text,
                      ts_quantity_format((ts_quantity){info->most, false}, info->dimension).text);
    return TILESIM_OK;
}

tilesim_status ts_arch_assign(tilesim_arch *arch, const char *name, const char *value,
                              ts_where where, tilesim_error **error) {
    if (ts_starts_with(name, "ops."))
        return assign_price(arch, name, value, where, error);
    if (ts_equal(name, TS_GPC_SIZES))
        return ts_arch_list_gpcs(arch, value, where, error);
    ts_key key;
    ts_quantity quantity;
    TS_TRY(ts_key_require(name, where, &key, error));
    TS_TRY(parse_value(key, value, where, &quantity, error));
    arch->values[key] = quantity;
    arch->given[key] = true;
    if (key == TS_KEY_GPC_SMS || key == TS_KEY_GPC_STRAY_SMS)
        arch->gpcs.count = 0;
    return TILESIM_OK;
}

ts_phrase ts_arch_format(const tilesim_arch *arch, ts_key key) {
    if (key == TS_KEY_NOC_TOPOLOGY)
        return ts_phrase_of("%s", topologies[(int)arch->values[key].value]);
    return ts_quantity_format(arch->values[key], ts_keys[key].dimension);
}

double ts_arch_value(const tilesim_arch *arch, ts_key key) {
    return to_base(arch->values[key], ts_keys[key].dimension,
                   ts_arch_number(arch, TS_KEY_SM_CLOCK));
}

double ts_arch_in_cycles(const tilesim_arch *arch, ts_key key, double clock_hz) {
    ts_quantity quantity = arch->values[key];
    if (quantity.in_cycles)
        return quantity.value;
    return ts_keys[key].dimension == TS_DURATION ? quantity.value * clock_hz
                                                 : quantity.value / clock_hz;
}

double ts_arch_tensor_rate(const tilesim_arch *arch, ts_dtype dtype) {
    _Static_assert(TS_KEY_TENSOR_TF32 == TS_KEY_TENSOR_F64 + 1 &&
                       TS_KEY_TENSOR_F16 == TS_KEY_TENSOR_F64 + 2 &&
                       TS_KEY_TENSOR_BF16 == TS_KEY_TENSOR_F64 + 3 &&
                       TS_KEY_TENSOR_FP8 == TS_KEY_TENSOR_F64 + 4 &&
                       TS_KEY_TENSOR_FP4 == TS_KEY_TENSOR_F64 + 5 &&
                       TS_KEY_TENSOR_INT8 == TS_KEY_TENSOR_F64 + 6 &&
                       TS_KEY_TENSOR_MMA_SYNC == TS_KEY_TENSOR_INT8 + 1,
                   "the tensor cores' rates are one run of keys, from f64 to int8");
    for (int key = TS_KEY_TENSOR_F64; key <= TS_KEY_TENSOR_INT8; key++)
        if ((int)ts_keys[key].feature == (int)dtype)
            return ts_arch_number(arch, (ts_key)key);
    return 0;
}

void ts_usage_merge(ts_usage *into, const ts_usage *from) {
    into->features |= from->features;
    into->ops |= from->ops;
    for (int i = 0; i < TS_COUNT(into->keys); i++)
        into->keys[i] |= from->keys[i];
}

bool ts_usage_covers(const ts_usage *usage, const tilesim_arch *arch, const char *key_name) {
    int key = ts_key_find(key_name);
    if (ts_equal(key_name, TS_GPC_SIZES))
        key = TS_KEY_GPC_SMS;
    if (key >= 0)
        return (usage->features >> ts_keys[key].feature & 1) ||
               (usage->keys[key / 64] >> key % 64 & 1);
    ts_phrase name;
    bool is_price = ts_starts_with(key_name, "ops.") && split_op_key(key_name, &name);
    int op = is_price ? ts_arch_find_op(arch, name.text) : -1;
    return op >= 0 && (usage->ops >> op & 1);
}

tilesim_status tilesim_arch_copy(const tilesim_arch *arch, tilesim_arch **copy,
                                 tilesim_error **error) {
    TS_NEED(*copy = malloc(sizeof **copy));
    **copy = *arch;
    return TILESIM_OK;
}

tilesim_status tilesim_arch_set(tilesim_arch *arch, const char *key, const char *value,
                                tilesim_error **error) {
    TS_TRY(ts_arch_assign(arch, key, value, TS_NOWHERE, error));
    arch->validated = false;
    return TILESIM_OK;
}

tilesim_status ts_arch_override(tilesim_arch *arch, const ts_assignments *overrides,
                                tilesim_error **error) {
    for (int i = 0; i < overrides->count; i++)
        TS_TRY(tilesim_arch_set(arch, overrides->items[i].name, overrides->items[i].value, error));
    return TILESIM_OK;
}

tilesim_status tilesim_arch_get(const tilesim_arch *arch, const char *key, double *value,
                                tilesim_error **error) {
    ts_phrase name;
    const char *leaf = ts_starts_with(key, "ops.") ? split_op_key(key, &name) : NULL;
    int op = leaf ? ts_arch_find_op(arch, name.text) : -1;
    int price = op >= 0 ? ts_word_index(ts_price_names, leaf) : -1;
    if (price >= 0) {
        *value = arch->ops[op].price[price];
        return TILESIM_OK;
    }
    ts_key found;
    TS_TRY(ts_key_require(key, TS_NOWHERE, &found, error));
    *value = ts_arch_value(arch, found);
    return TILESIM_OK;
}

const char *tilesim_arch_name(const tilesim_arch *arch) {
    return arch->name.text;
}

void tilesim_arch_destroy(tilesim_arch *arch) {
    free(arch);
}

void ts_yaml_print_string(ts_text *text, const char *string) {
    bool plain =
        ts_is_letter(*string) && !strpbrk(string, ":#\"\n\t") && !ts_ends_with(string, " ");
    ts_puts(text, plain ? "" : "\"");
    for (; *string; string++)
        ts_printf(text, "%s%c", !plain && (*string == '"' || *string == '\\') ? "\\" : "",
                  (unsigned char)*string < 32 ? ' ' : *string);
    ts_puts(text, plain ? "" : "\"");
}

/* Opens the mappings that `name` lies in and `before` does not; returns the leaf. */
static const char *open_sections(ts_text *text, const char *name, const char *before, int *indent) {
    const char *leaf = name;
    *indent = 0;
    for (const char *dot; (dot = strchr(leaf, '.')); leaf = dot + 1, *indent += 2)
        if (strncmp(name, before, (size_t)(dot + 1 - name)) != 0)
            ts_printf(text, "%*s%.*s:\n", *indent, "", (int)(dot - leaf), leaf);
    return leaf;
}

tilesim_status tilesim_arch_write(const tilesim_arch *arch, char **yaml, tilesim_error **error) {
    ts_text text = {0};
    ts_puts(&text, "format: 1\nname: ");
    ts_yaml_print_string(&text, arch->name.text);
    ts_printf(&text, "\nvalidated: %s\n", arch->validated ? "true" : "false");
    for (int key = 0, indent; key < TS_KEYS; key++) {
        const char *leaf =
            open_sections(&text, ts_keys[key].name, key ? ts_keys[key - 1].name : "", &indent);
        ts_phrase entry =
            ts_phrase_of("%*s%s: %s", indent, "", leaf, ts_arch_format(arch, (ts_key)key).text);
        ts_printf(&text, "%-32s # %s\n", entry.text, ts_keys[key].meaning);
        if (key == TS_KEY_GPC_STRAY_SMS)
            ts_arch_print_gpcs(&text, arch);
    }
    if (arch->op_count)
        ts_puts(
            &text,
            "ops: # per element: slots on each pipe, instructions, FLOPs executed and asked for\n");
    for (const ts_vector_op *op = arch->ops; op < TS_END(arch->ops, arch->op_count); op++) {
        ts_printf(&text, "  %s: {", op->name);
        for (int price = 0, written = 0; price < TS_PRICES; price++)
            if (op->price[price] || price == TS_PRICE_ISSUE)
                ts_printf(&text, "%s%s: %.12g", written++ ? ", " : "", ts_price_names[price],
                          op->price[price]);
        ts_puts(&text, "}\n");
    }
    return ts_text_finish(&text, yaml, error);
}
