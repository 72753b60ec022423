/* Interns byte strings, numbering them 0, 1, 2... in insertion order. A zeroed table is empty.
 * Together with an ARRAY indexed by that number, it serves as a map from any key. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

#define INTERN_NONE UINT32_MAX

struct interned {
	const void *bytes; /* never moves; aligned to 8, and followed by a NUL */
	size_t size;
};

struct intern {
	ARRAY(struct interned) entries;
	struct intern_slot *slots;
	size_t mask;
	struct arena storage;
};

/* Returns the string's number, adding the string if it is new, or INTERN_NONE if out of memory. */
uint32_t intern_add(struct intern *table, const void *bytes, size_t size);
uint32_t intern_find(const struct intern *table, const void *bytes, size_t size);
void intern_free(struct intern *table);

static inline const void *intern_bytes(const struct intern *table, uint32_t number)
{
	return table->entries.items[number].bytes;
}

/* Returns the table's copy of the string, or NULL. Equal strings get equal pointers. */
static inline const char *intern_string(struct intern *table, const char *text)
{
	uint32_t number = intern_add(table, text, strlen(text));

	return number == INTERN_NONE ? NULL : intern_bytes(table, number);
}
