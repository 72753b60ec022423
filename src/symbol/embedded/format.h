/* The stored format of the embedded symbol table, and the internal interface of its writer.
 *
 * A page is its number, counted from 0, and a sequence of entries. An entry is a tag byte followed
 * by ULEB128 fields. Strings and DSO references are each numbered from 1 in order of appearance,
 * and later entries use those numbers; string 0 means none. A DSO reference identifies a binary, or
 * the JIT code of a process, by the bytes that put_dso_ref() writes. */
#pragma once

#include "symbol/embedded/embedded.h"
#include "symbol/provider.h"

enum embedded_tag {
	ENTRY_PADDING = 0,
	ENTRY_STRING = 1,  /* size, bytes */
	ENTRY_DSO_REF = 2, /* size, bytes */
	ENTRY_ALIAS = 3,   /* size, bytes: another reference to the last DSO */
	/* DSO, offset, time from which it is valid, address - offset, name, offset - start, size,
	 * flags. With a size but no name, it is a function that only the unwind table knows. */
	ENTRY_SYMBOL = 4,
	/* DSO, offset, count, and for each frame: function, file, line. It is valid from the same
	 * time as the last ENTRY_SYMBOL for that offset. */
	ENTRY_SOURCE = 5,
};

enum { FLAG_RETURNS_BY_LINK = 1, FLAG_HAS_NO_SIZE = 2 };

void put_dso_ref(struct buffer *b, const struct sym_key *key);

/* Identifies a lookup within one table. */
struct embedded_key {
	uint64_t offset;
	uint32_t dso_ref, tag;
};

_Static_assert(sizeof(struct embedded_key) == 16, "keys are compared as bytes");

struct embedded_symtab;
struct embedded_symtab_writer;

/* Both accept NULL. */
void embedded_symtab_free(struct embedded_symtab *table);
void embedded_writer_free(struct embedded_symtab_writer *writer);

void embedded_writer_add_symbol(struct embedded_symtab_writer *writer, const struct sym_key *key,
				const struct sym_result *result);
void embedded_writer_add_source(struct embedded_symtab_writer *writer, const struct sym_key *key,
				const struct sym_result *result);
