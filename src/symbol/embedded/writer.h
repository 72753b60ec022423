/* The journal's format, its writer and its reader.
 *
 * A page is its number, from 0, and a run of entries: a kind, then fields that are unsigned LEB128
 * numbers. Texts and subjects are numbered from 1 in order of arrival, and later entries use those
 * numbers; text 0 is none. A subject is a binary or a process's JIT code, known by the bytes of
 * put_*_subject. */
#pragma once

#include "symbol/embedded/embedded.h"

enum embedded_tag {
	ENTRY_PADDING = 0,
	ENTRY_STRING = 1,  /* size, bytes */
	ENTRY_DSO_REF = 2, /* size, bytes */
	ENTRY_ALIAS = 3,   /* size, bytes: another way to know the last subject */
	/* subject, offset, time from which it holds, address - offset, name, offset - start, size,
	 * flags */
	ENTRY_SYMBOL = 4,
	ENTRY_SOURCE = 5, /* subject, offset, count, and for each frame: function, file, line */
};

enum { FLAG_RETURNS_BY_LINK = 1, FLAG_HAS_NO_SIZE = 2 };

void put_binary_ref(struct buffer *b, const struct binary *binary, const struct build_id *id);
void put_jit_ref(struct buffer *b, int32_t pid);

/* A place in a binary or, without one, an address of a process at a time. */
struct sym_key {
	const struct binary *binary;
	int32_t pid;
	uint64_t offset, time;
};

struct sym_result {
	struct symbol symbol; /* no name: there is none */
	uint64_t address;
	bool returns_by_link;
};

/* Both kinds take turns between threads by themselves, and all these accept NULL for either. */

struct embedded_symtab_writer;

void embedded_writer_free(struct embedded_symtab_writer *journal);
void embedded_writer_add_symbol(struct embedded_symtab_writer *journal, const struct sym_key *key,
				const struct sym_result *answer);
void embedded_writer_add_source(struct embedded_symtab_writer *journal, const struct sym_key *key,
				const struct source_frame *frames, size_t count);

struct embedded_symtab;

void embedded_symtab_free(struct embedded_symtab *answers);
/* Each is false if the journal was never asked this. */
bool embedded_find_symbol(struct embedded_symtab *answers, const struct sym_key *key,
			  struct sym_result *answer);
bool embedded_find_source(struct embedded_symtab *answers, const struct sym_key *key,
			  bool with_lines, struct source_frame *frames, size_t *count);

/* Tells a question from all others of one journal. It has no padding. */
struct embedded_key {
	uint64_t offset;
	uint32_t dso_ref, entry;
};
