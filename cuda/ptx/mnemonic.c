/* An instruction's dotted name: its opcode, its types, and the words that change what it does. */
#include "ptx/reader.h"

#include <stdio.h>

static const struct {
    const char *name;
    bool has_result;
    int least_sources, most_sources;
} opcodes[TS_OPCODES] = {
#define OPCODE(identifier, ...) {__VA_ARGS__},
#include "ptx/opcodes.def"
#undef OPCODE
};

static const char *const words[TS_WORDS + 1] = {
#define WORD(identifier, name) name,
#include "ptx/words.def"
#undef WORD
};

static const struct {
    const char *name;
    ts_opcode opcode;
} other_names[] = {
    {"barrier", TS_PTX_BAR},         {"fence", TS_PTX_MEMBAR},       {"ldu", TS_PTX_LD},
    {"brkpt", TS_PTX_TRAP},          {"nanosleep", TS_PTX_HINT},     {"prefetchu", TS_PTX_HINT},
    {"discard", TS_PTX_HINT},        {"applypriority", TS_PTX_HINT}, {"pmevent", TS_PTX_HINT},
    {"griddepcontrol", TS_PTX_HINT}, {"createpolicy", TS_PTX_HINT},  {"setmaxnreg", TS_PTX_HINT}};

/* What is left for later, by the start of its name. */
static const char *const refusals[][2] = {
    {"cp.async.bulk", "TMA is not supported; copy with cp.async, or write the kernel as a graph"},
    {"cp.reduce", "TMA is not supported; use atomics, or write the kernel as a graph"},
    {"tensormap", "TMA is not supported; copy with cp.async, or write the kernel as a graph"},
    {"cp.async.mbarrier", "mbarrier, which serves TMA, is not supported; use cp.async.wait_group"},
    {"mbarrier", "mbarrier, which serves TMA, is not supported; use __syncthreads"},
    {"wgmma", "wgmma is not supported; use mma.sync, or write the kernel as a graph"},
    {"tcgen05", "tcgen05 is not supported; use mma.sync, or write the kernel as a graph"},
    {"tex", "textures are not supported; use plain loads"},
    {"tld4", "textures are not supported; use plain loads"},
    {"txq", "textures are not supported; use plain loads"},
    {"suld", "surfaces and textures are not supported; use plain loads"},
    {"sust", "surfaces and textures are not supported; use plain stores"},
    {"barrier.cluster", "clusters are not supported; write the kernel as a graph"},
    {"mapa", "clusters are not supported; write the kernel as a graph"}};

/* Words that change nothing for an interpreter in which every access is seen at once. */
static const char *const idle_words[] = {"sync", "aligned", "noftz", "weak", "release", "acq_rel",
                                         "sc",   "gpu",     "gl",    "sys",  "ca",      "cs",
                                         "lu",   "wb",      "wt",    "mmio", "m8n8",    NULL};

static bool starts(const char *name, const char *stem) {
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0 && (!name[length] || name[length] == '.');
}

static const char *find_opcode(const char *name, ts_opcode *opcode) {
    for (*opcode = 0; *opcode < TS_OPCODES; ++*opcode)
        if (starts(name, opcodes[*opcode].name))
            return name + strlen(opcodes[*opcode].name);
    for (int i = 0; i < TS_COUNT(other_names); i++)
        if (starts(name, other_names[i].name)) {
            *opcode = other_names[i].opcode;
            return name + strlen(other_names[i].name);
        }
    return NULL;
}

static bool apply_space(ts_instruction *instruction, const char *word) {
    static const char *const spaces[] = {"global", "shared", "local", "const", NULL};
    int space = ts_word_index(spaces, ts_equal(word, "shared::cta") ? "shared" : word);
    if (space >= 0)
        instruction->space = (ts_address_space)(TS_SPACE_GLOBAL + space);
    return space >= 0;
}

static bool apply_word(ts_instruction *instruction, const char *word, int *types, int *layouts) {
    int index = ts_word_index(words, ts_starts_with(word, "param::") ? "param" : word);
    ts_type type = ts_ptx_find_type(word);
    int *shape = instruction->shape;
    if (index >= 0)
        instruction->words[index / 64] |= UINT64_C(1) << index % 64;
    else if (type && *types < TS_COUNT(instruction->types))
        instruction->types[(*types)++] = type;
    else if ((word[0] == 'v' || word[0] == 'x') && word[1] && strchr("1248", word[1]) && !word[2])
        instruction->vector = word[1] - '0';
    else if ((ts_equal(word, "row") || ts_equal(word, "col")) && *layouts < 2)
        instruction->by_columns[(*layouts)++] = word[0] == 'c';
    else
        return apply_space(instruction, word) || ts_word_index(idle_words, word) >= 0 ||
               ts_starts_with(word, "L1::") || ts_starts_with(word, "L2::") ||
               sscanf(word, "m%2dn%2dk%2d", &shape[0], &shape[1], &shape[2]) == 3;
    return true;
}

tilesim_status ts_ptx_decode(ts_ptx_reader *reader, const char *name, ts_instruction *instruction,
                             tilesim_error **error) {
    for (int i = 0; i < TS_COUNT(refusals); i++)
        if (starts(name, refusals[i][0]))
            return TS_PTX_BAD(&reader->in, "%s", refusals[i][1]);
    const char *rest = find_opcode(name, &instruction->opcode);
    bool is_known = rest,
         is_idle = instruction->opcode == TS_PTX_HINT || instruction->opcode == TS_PTX_MEMBAR;
    instruction->vector = 1;
    for (int types = 0, layouts = 0; is_known && *rest;) {
        int length = (int)strcspn(++rest, ".");
        is_known =
            apply_word(instruction, ts_phrase_of("%.*s", length, rest).text, &types, &layouts) ||
            is_idle;
        rest += length;
    }
    return is_known
               ? TILESIM_OK
               : TS_PTX_BAD(&reader->in,
                            "the instruction %.80s is not supported; write that step another way",
                            name);
}

bool ts_ptx_has_result(const ts_instruction *instruction) {
    return opcodes[instruction->opcode].has_result ||
           (instruction->opcode == TS_PTX_BAR && ts_has_word(instruction, TS_WORD_RED));
}

/* So that the interpreter can index them unchecked. */
static bool has_its_values(const ts_instruction *instruction) {
    int values = ts_source_count(instruction) - 1, vector = instruction->vector;
    switch (instruction->opcode) {
    case TS_PTX_ATOM:
        return instruction->results == vector &&
               values >= vector + ts_has_word(instruction, TS_WORD_CAS);
    case TS_PTX_LD:
    case TS_PTX_LDMATRIX:
        return instruction->results == vector;
    case TS_PTX_ST:
    case TS_PTX_RED:
    case TS_PTX_STMATRIX:
        return values >= vector;
    default:
        return instruction->results >= ts_ptx_has_result(instruction);
    }
}

tilesim_status ts_ptx_check_operands(ts_ptx_reader *reader, const char *name,
                                     const ts_instruction *instruction, tilesim_error **error) {
    int sources = ts_source_count(instruction);
    bool needs_type = instruction->opcode < TS_PTX_ISSPACEP ||
                      (ts_is_access(instruction) && instruction->opcode != TS_PTX_CP_ASYNC);
    if (sources < opcodes[instruction->opcode].least_sources ||
        sources > opcodes[instruction->opcode].most_sources || !has_its_values(instruction) ||
        (needs_type && !instruction->types[0]))
        return TS_PTX_BAD(
            &reader->in, "%.80s has the wrong operands or no type; check the PTX with ptxas", name);
    return TILESIM_OK;
}
