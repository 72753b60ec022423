/* The sources of symbols. Every lookup asks them in the one order that provider.c lists. */
#pragma once

#include "symbol/binary.h"

enum sym_query {
	QUERY_ADDRESS, /* needs only sym_result.address */
	QUERY_SYMBOL,  /* needs the address and the symbol */
	QUERY_BOUNDS,  /* needs the same, or else the start and size of a function with no name */
	QUERY_INLINES, /* needs the frames, without files and lines */
	QUERY_LINES,   /* needs the frames, with files and lines */
};

/* An offset in a binary, or an address in the JIT code of a process at a time. */
struct sym_key {
	enum sym_query query;
	struct binaries *registry;
	struct binary *binary; /* NULL for JIT code */
	struct jit *jit;
	int32_t pid;
	uint64_t offset, time;
};

static inline bool sym_key_wants_frames(const struct sym_key *key)
{
	return key->query == QUERY_INLINES || key->query == QUERY_LINES;
}

struct sym_result {
	uint64_t address;     /* the ELF virtual address; the caller presets it to the offset */
	struct symbol symbol; /* its name stays NULL if no symbol covers the offset */
	bool returns_by_link; /* set by the embedded provider only */
	struct source_frame *frames; /* the caller's, with room for SOURCE_MAX_FRAMES */
	size_t frame_count;
};

struct symbol_provider {
	const char *name;
	/* Thread-safe. Returns false, with the result untouched, to pass the key to the next
	 * provider. Returning true ends the search, even if there is no symbol. */
	bool (*lookup)(const struct sym_key *key, struct sym_result *result);
};

extern const struct symbol_provider embedded_provider, elf_provider, kallsyms_provider,
	jit_provider, foreign_provider;

/* Runs a QUERY_SYMBOL through the providers. Returns false if there is no symbol. */
bool providers_find_symbol(const struct sym_key *key, struct symbol *symbol);
/* The same for QUERY_INLINES and QUERY_LINES. Returns the count of frames. */
size_t providers_find_source(const struct sym_key *key,
			     struct source_frame frames[SOURCE_MAX_FRAMES]);
