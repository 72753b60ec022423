/* A snapshot of the mappings of a process or of the kernel. A shared address space is immutable, so
 * any thread with a reference may read it without a lock. An edit creates a copy that shares all
 * but O(log n) of the nodes. NULL is the empty address space. */
#pragma once

#include "process/mapped_file.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t time;		    /* of its record */
	uint32_t protection, flags; /* for a KSYMBOL, `flags` is its ksym_type */
	struct mapped_file *file;
};

struct address_space {
	atomic_uint refcount;
	uint64_t serial; /* never 0; within a table, equal serials mean equal mappings */
	/* Likewise for the executable ones alone, so it lasts while a heap grows. It is `serial`
	 * only until something else is mapped, and then a number that no space has as that. */
	uint64_t code_serial;
	struct mapping_node *top;
	struct mapping_node *fallback; /* searched where `top` has no mapping: the kernel image */
};

static inline struct address_space *address_space_get(struct address_space *space)
{
	if (space)
		atomic_fetch_add_explicit(&space->refcount, 1, memory_order_relaxed);
	return space;
}

void address_space_put(struct address_space *space);

/* Returns the mapping that contains the address, or NULL. It is valid while `space` is
 * referenced. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* Narrows [*start, *end) to the gap in the top layer that contains the address. */
void address_space_gap(const struct address_space *space, uint64_t address, uint64_t *start,
		       uint64_t *end);

typedef void mapping_visitor(void *context, const struct mapping *mapping);
/* Visits one layer of a space, in order of address. */
void mappings_visit(const struct mapping_node *layer, mapping_visitor *visit, void *context);

/* The state shared by all edits of one process table's address spaces. */
struct address_space_editor {
	uint64_t last_serial;
	/* Seeds the treap priorities, which an input must not be able to predict. */
	uint64_t random;
};

/* These replace the caller's reference in *space, and return false if out of memory. A new mapping
 * replaces whatever it overlaps. A mapping without a file unmaps its range. */
bool address_space_map(struct address_space_editor *editor, struct address_space **space,
		       const struct mapping *mapping);
bool address_space_map_fallback(struct address_space_editor *editor, struct address_space **space,
				const struct mapping *mapping);
