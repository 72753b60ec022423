/* Parses kallsyms, whose lines have an address, a type, a name and optionally [module]. */
#pragma once

#include "symbol/symbol_table.h"

struct kallsyms_line {
	uint64_t address;
	char type;
	struct text_span {
		const char *text;
		size_t size;
	} name, module, whole; /* the module is empty for the kernel's image */
};

/* Takes the next valid line. Returns false at the end. */
bool take_kallsyms_line(struct cursor *c, struct kallsyms_line *line);
/* Whether any address is nonzero. kernel.kptr_restrict shows all of them as zero. */
bool kallsyms_has_addresses(struct cursor c);
/* Returns false if the symbol is not listed. A kernel that hides its addresses gives 0. */
bool kallsyms_address_of(const struct buffer *text, const char *name, uint64_t *address);

#define KALLSYMS_IMAGE ""
#define KALLSYMS_ALL_BUT_IMAGE NULL

/* Adds the symbols of one module, or those selected by a constant above. The table's names point
 * into the text. */
void add_kallsyms(struct symbol_table *table, const struct buffer *text, const char *module);
/* Copies the lines that add_kallsyms() would use. Returns false if there are none. */
bool put_kallsyms(struct buffer *b, const struct buffer *text, const char *module);

/* Returns the end of the page in which the module's last function starts. */
uint64_t kallsyms_text_end(const struct buffer *text, const char *module);

/* A line of /proc/modules: NAME SIZE USES USERS STATE ADDRESS. */
struct loaded_module {
	char name[64];
	uint64_t start; /* of its text; 0 if hidden */
	uint64_t size;	/* of all its parts, which need not be adjacent */
};

bool take_loaded_module(struct cursor *c, struct loaded_module *module);
