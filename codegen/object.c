#include "codegen/object.h"

#include <elf.h>
#include <string.h>

static void require(tn_context *c, bool holds) {
    if (!holds)
        tn_fail(c, TN_NOWHERE, "cannot load the compiled code: it is not a whole ELF object");
}

static tn_bytes part(tn_context *c, tn_bytes bytes, uint64_t offset, uint64_t size) {
    require(c, offset <= bytes.size && size <= bytes.size - offset);
    return (tn_bytes){bytes.data + offset, size};
}

static void read_item(tn_context *c, tn_bytes table, uint64_t position, void *item, size_t size) {
    memcpy(item, part(c, table, position * size, size).data, size);
}

static void read_symbols(tn_context *c, tn_object *object, tn_bytes symbols, tn_bytes names) {
    require(c, names.size && !names.data[names.size - 1]);
    for (size_t i = 1; i < symbols.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        read_item(c, symbols, i, &symbol, sizeof symbol);
        const char *name = part(c, names, symbol.st_name, 1).data;
        if (symbol.st_shndx == SHN_UNDEF)
            TN_PUSH(c, object->imports, name);
        else if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            TN_PUSH(c, object->functions,
                    (tn_object_function){name, symbol.st_value, symbol.st_size,
                                         ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL});
    }
}

tn_object tn_object_read(tn_context *c, tn_bytes bytes) {
    Elf64_Ehdr header;
    read_item(c, bytes, 0, &header, sizeof header);
    require(c, !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_type == ET_REL);
    tn_bytes sections = part(c, bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    tn_object object = {0};
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr symbols, names;
        read_item(c, sections, i, &symbols, sizeof symbols);
        if (symbols.sh_type != SHT_SYMTAB)
            continue;
        read_item(c, sections, symbols.sh_link, &names, sizeof names);
        read_symbols(c, &object, part(c, bytes, symbols.sh_offset, symbols.sh_size),
                     part(c, bytes, names.sh_offset, names.sh_size));
    }
    return object;
}
