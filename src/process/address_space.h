/* The mappings of a process, or of the kernel, at one moment. A space that is held never changes,
 * so any thread may read it with no lock; an edit makes a new one that shares all but O(log n) of
 * its nodes. NULL is the empty space. */
#pragma once

#include "process/mapped_file.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t time;		    /* of its record */
	uint32_t protection, flags; /* of a KSYMBOL, the flags are its kind */
	struct mapped_file *file;
};

struct address_space {
	atomic_uint refcount;
	uint64_t serial; /* never 0; within a table, equal serials mean equal mappings */
	struct mapping_node *top;
	struct mapping_node *fallback; /* shows where `top` has nothing: the kernel's image */
};

static inline struct address_space *address_space_get(struct address_space *space)
{
	if (space)
		atomic_fetch_add_explicit(&space->refcount, 1, memory_order_relaxed);
	return space;
}

void address_space_put(struct address_space *space);

/* The mapping that holds the address, or NULL. It lasts as long as the space is held. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* Narrows [*start, *end), which holds the address, to where the top layer has nothing either. */
void address_space_gap(const struct address_space *space, uint64_t address, uint64_t *start,
		       uint64_t *end);

typedef void mapping_visitor(void *context, const struct mapping *mapping);
/* Visits one layer of a space, in order of address. */
void mappings_visit(const struct mapping_node *layer, mapping_visitor *visit, void *context);

/* What the edits of one table's spaces share. */
struct address_space_editor {
	uint64_t last_serial;
	uint64_t random; /* balances the trees; a file must not be able to guess it */
};

/* Each replaces *space, which the caller holds, and is false when memory runs out. A new mapping
 * replaces what it overlaps; one with no file leaves a gap. */
bool address_space_map(struct address_space_editor *editor, struct address_space **space,
		       const struct mapping *mapping);
bool address_space_map_fallback(struct address_space_editor *editor, struct address_space **space,
				const struct mapping *mapping);
