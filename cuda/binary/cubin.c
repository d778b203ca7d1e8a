/* A cubin is an ELF file, whose .nv.info section has records of its functions' needs. Everything
 * is copied out before it is read, since nothing need be aligned. */
#include "binary/binary.h"

#include <elf.h>

#define DAMAGED(what) TS_BAD(TS_NOWHERE, "a cubin " what "; build it again with nvcc 12 or 13")

enum { INFO_SECTION = SHT_LOPROC, HAS_BODY = 4, REGISTER_COUNT = 0x2F, MOST_REGISTERS = 255 };

typedef struct {
    const char *data;
    uint64_t bytes;
} span;

typedef struct {
    span file, headers;
} elf_file;

static bool cut(span whole, uint64_t offset, uint64_t bytes, span *part) {
    if (!ts_lies_within(offset, bytes, whole.bytes))
        return false;
    *part = (span){whole.data + offset, bytes};
    return true;
}

static bool take(span whole, uint64_t offset, void *item, size_t bytes) {
    if (!ts_lies_within(offset, bytes, whole.bytes))
        return false;
    memcpy(item, whole.data + offset, bytes);
    return true;
}

static bool take_section(const elf_file *elf, uint64_t index, Elf64_Shdr *header, span *body) {
    return take(elf->headers, index * sizeof *header, header, sizeof *header) &&
           cut(elf->file, header->sh_offset, header->sh_size, body);
}

/* NULL if it cannot be found whole. */
static const char *name_of(const elf_file *elf, uint32_t table_index, uint32_t symbol_index) {
    Elf64_Shdr header;
    Elf64_Sym symbol;
    span symbols, strings;
    if (!take_section(elf, table_index, &header, &symbols) ||
        !take_section(elf, header.sh_link, &header, &strings) ||
        !take(symbols, symbol_index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_name >= strings.bytes)
        return NULL;
    const char *name = strings.data + symbol.st_name;
    return memchr(name, 0, strings.bytes - symbol.st_name) ? name : NULL;
}

static tilesim_status read_records(const elf_file *elf, uint64_t section, ts_arena *arena,
                                   ts_names *registers, tilesim_error **error) {
    Elf64_Shdr header;
    span records;
    if (!take_section(elf, section, &header, &records))
        return DAMAGED("has a section beyond its end");
    struct {
        uint8_t format, attribute;
        uint16_t body_bytes; /* or, if it has no body, its value */
    } record;
    for (uint64_t at = 0; take(records, at, &record, sizeof record);
         at += sizeof record + (record.format == HAS_BODY ? record.body_bytes : 0)) {
        struct {
            uint32_t symbol, registers;
        } body;
        if (record.format != HAS_BODY || record.attribute != REGISTER_COUNT)
            continue;
        if (record.body_bytes < sizeof body ||
            !take(records, at + sizeof record, &body, sizeof body) ||
            body.registers > MOST_REGISTERS)
            return DAMAGED("has an impossible register count");
        const char *name = name_of(elf, header.sh_link, body.symbol);
        if (!name)
            return DAMAGED("has a function with no name");
        if (ts_names_find(registers, name) >= 0)
            continue;
        name = ts_strdup(arena, name);
        TS_NEED(name && ts_names_put(registers, arena, name, (int)body.registers));
    }
    return TILESIM_OK;
}

tilesim_status ts_cubin_read(const void *bytes, size_t length, ts_arena *arena, ts_names *registers,
                             tilesim_error **error) {
    elf_file elf = {.file = {bytes, length}};
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!take(elf.file, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shentsize != sizeof section ||
        !take(elf.file, header.e_shoff, &section, sizeof section))
        return DAMAGED("is not a 64-bit ELF file");
    /* A count too large for the header is in the first section's. */
    uint64_t count = header.e_shnum ? header.e_shnum : section.sh_size;
    if (count > length || !cut(elf.file, header.e_shoff, count * sizeof section, &elf.headers))
        return DAMAGED("is cut short");
    /* The sections that belong to one function say which, and hold no count. */
    for (uint64_t i = 0; take(elf.headers, i * sizeof section, &section, sizeof section); i++)
        if (section.sh_type == INFO_SECTION && !section.sh_info)
            TS_TRY(read_records(&elf, i, arena, registers, error));
    return TILESIM_OK;
}
