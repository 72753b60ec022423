/* Symbols by address; zeroed means empty. Only those that are asked for are demangled. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "symbol/binary.h"
#include "symbol/ranges.h"

/* What makes one alias better than another, least first. */
enum { SYMBOL_GLOBAL = 1, SYMBOL_NOT_WEAK = 2, SYMBOL_TYPED = 4 };

struct raw_symbol {
	const char *name; /* needs no NUL, and must last as long as the table */
	uint32_t name_size;
	uint8_t rank;
	bool has_no_size; /* its size is unknown, so it ends where the next symbol starts */
	bool is_ifunc;	  /* its code chooses the function that the name stands for */
	bool is_final;	  /* the name is now the one to show */
};

struct symbol_table {
	range_list ranges;
	ARRAY(struct raw_symbol) symbols;
	ARRAY(struct buffer) strings;
	struct arena names;
};

/* For an open symbol, `end` is the furthest that it may reach. */
bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end,
		      struct raw_symbol symbol);
/* Takes the buffer that names point into, and leaves it empty. */
bool symbol_table_own(struct symbol_table *table, struct buffer *text);
/* Call this once, between the last addition and the first search. */
void symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

/* This changes the table, so threads must take turns. The symbol's start is an address. */
bool symbol_table_find(struct symbol_table *table, uint64_t address, bool mangled,
		       struct symbol *symbol);
/* A slow search, for one name. */
bool symbol_table_address_of(const struct symbol_table *table, const char *name, uint64_t *address);
