/* What the parts of the PTX reader share. */
#ifndef TS_PTX_READER_H
#define TS_PTX_READER_H

#include "ptx/ptx.h"
#include "ptx/scan.h"

enum {
    TS_PTX_MOST_REGISTERS = 1 << 20, /* of one function */
    TS_PTX_MOST_LOCAL_BYTES = 512 << 10,
    TS_PTX_MOST_LOOP_DEPTH = 64
};

typedef enum {
    TS_NAMES_REGISTER,
    TS_NAMES_LOCAL, /* also a parameter of a call */
    TS_NAMES_KERNEL_PARAM,
    TS_NAMES_VARIABLE,
    TS_NAMES_FUNCTION
} ts_ptx_symbol_kind;

typedef struct {
    const char *name; /* of a range of registers: their stem, and "<" */
    ts_ptx_symbol_kind kind;
    int index, count; /* of a register, variable or function; the registers of a range */
    bool is_wide, is_predicate;
    ts_param place; /* of what is local, or a kernel's */
    int shadowed;   /* the symbol that its name meant before, or -1 */
} ts_ptx_symbol;

/* An address in a variable's first value, which is known only once all texts are read. */
typedef struct {
    int variable, target;
    uint64_t at, addend;
    int bytes, shift;
} ts_ptx_patch;

typedef struct {
    const char *name;
    int scope;
} ts_ptx_label_use;

typedef struct {
    ts_module *module;
    ts_arena scratch;
    ts_ptx_scanner in;
    ts_names constant_names;
    ts_ptx_patch *patches;
    int patch_count;

    /* Of the text at hand. */
    ts_ptx_symbol *symbols;
    int symbol_count;
    ts_names symbol_names;
    const char **files;
    int file_count;

    /* Of the function at hand. */
    ts_function *function;
    ts_source_line source;
    uint32_t local_bytes; /* in use in the scope at hand */
    int scope;
    ts_ptx_label_use *label_uses; /* a branch's targets are these, until the function ends */
    int label_use_count;
} ts_ptx_reader;

/* symbols.c */
tilesim_status ts_ptx_declare(ts_ptx_reader *reader, ts_ptx_symbol symbol, tilesim_error **error);
/* Ends the scope of the symbols after the first `count`. */
tilesim_status ts_ptx_forget(ts_ptx_reader *reader, int count, tilesim_error **error);
/* Reads a name. For one of a range, `index` is its own. */
tilesim_status ts_ptx_read_symbol(ts_ptx_reader *reader, ts_ptx_symbol *symbol,
                                  tilesim_error **error);
tilesim_status ts_ptx_add_constant(ts_ptx_reader *reader, uint64_t value, bool is_shared,
                                   int *constant, tilesim_error **error);
/* TS_TYPE_NONE if the word is none. */
ts_type ts_ptx_find_type(const char *word);

/* declaration.c. Each starts after the directive that names the space. */
tilesim_status ts_ptx_read_registers(ts_ptx_reader *reader, tilesim_error **error);
tilesim_status ts_ptx_read_local(ts_ptx_reader *reader, ts_ptx_symbol_kind kind, ts_param *place,
                                 tilesim_error **error);
tilesim_status ts_ptx_read_variable(ts_ptx_reader *reader, ts_address_space space, bool is_linked,
                                    bool is_extern, tilesim_error **error);

/* instruction.c. `name` has been read, and the guard before it. */
tilesim_status ts_ptx_read_guard(ts_ptx_reader *reader, ts_instruction *instruction,
                                 tilesim_error **error);
tilesim_status ts_ptx_read_instruction(ts_ptx_reader *reader, const char *name,
                                       ts_instruction *instruction, tilesim_error **error);
tilesim_status ts_ptx_read_target(ts_ptx_reader *reader, int **targets, int *count,
                                  tilesim_error **error);
/* mnemonic.c: the opcode, and what the words after it say. */
tilesim_status ts_ptx_decode(ts_ptx_reader *reader, const char *name, ts_instruction *instruction,
                             tilesim_error **error);
tilesim_status ts_ptx_check_operands(ts_ptx_reader *reader, const char *name,
                                     const ts_instruction *instruction, tilesim_error **error);
bool ts_ptx_has_result(const ts_instruction *instruction);

/* body.c */
tilesim_status ts_ptx_read_body(ts_ptx_reader *reader, tilesim_error **error);

/* The passes over a function that has been read, in their order. Before the first, a branch's
 * targets are instructions. */
tilesim_status ts_ptx_order_blocks(ts_arena *scratch, ts_function *function, tilesim_error **error);
tilesim_status ts_ptx_find_steering(ts_arena *scratch, ts_function *function,
                                    tilesim_error **error);
tilesim_status ts_ptx_place_registers(ts_arena *scratch, ts_function *function,
                                      tilesim_error **error);

/* link.c */
tilesim_status ts_ptx_link(ts_ptx_reader *reader, tilesim_error **error);

static inline ts_operand ts_plane_operand(ts_bank bank, int plane, bool is_wide) {
    return (ts_operand){(uint32_t)plane * (uint32_t)sizeof(ts_plane), (uint8_t)bank, is_wide, false,
                        -1};
}
static inline ts_operand ts_constant_operand(int constant) {
    return ts_plane_operand(TS_IN_CONSTANTS, 2 * constant, true);
}
static inline uint64_t ts_function_address(int index) {
    return (uint64_t)TS_CODE_WINDOW << 32 | (uint32_t)index;
}
static inline uint64_t ts_align(uint64_t offset, uint64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

#endif
