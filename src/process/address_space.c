/* Each layer is a treap ordered by address. A node with one holder is edited in place, and any
 * other is copied first. Functions that take and give nodes pass the hold along with them. */
#include "process/address_space.h"

struct mapping_node {
	struct mapping mapping;
	struct mapping_node *lower, *higher;
	atomic_uint refcount;
	uint32_t priority;
};

struct edit {
	struct space_editor *editor;
	bool failed; /* for lack of memory; mappings were dropped, and nothing leaked */
};

static bool is_shared(atomic_uint *refcount)
{
	return atomic_load_explicit(refcount, memory_order_acquire) > 1;
}

static bool was_last_holder(atomic_uint *refcount)
{
	return atomic_fetch_sub_explicit(refcount, 1, memory_order_acq_rel) == 1;
}

static struct mapping_node *hold_node(struct mapping_node *node)
{
	if (node)
		atomic_fetch_add_explicit(&node->refcount, 1, memory_order_relaxed);
	return node;
}

static void release_node(struct mapping_node *node)
{
	while (node && was_last_holder(&node->refcount)) {
		struct mapping_node *higher = node->higher;

		release_node(node->lower);
		atomic_fetch_sub_explicit(&node->mapping.file->mappings, 1, memory_order_release);
		free(node);
		node = higher;
	}
}

static struct mapping_node *new_node(struct edit *edit, const struct mapping *mapping)
{
	struct mapping_node *node = malloc(sizeof *node);

	edit->failed |= !node;
	if (!node)
		return NULL;
	*node = (struct mapping_node){
		.mapping = *mapping,
		.refcount = 1,
		.priority = hash_u64(edit->editor->random += 0x9e3779b97f4a7c15),
	};
	atomic_fetch_add_explicit(&mapping->file->mappings, 1, memory_order_relaxed);
	return node;
}

static struct mapping_node *unshare_node(struct edit *edit, struct mapping_node *node)
{
	if (!node || !is_shared(&node->refcount))
		return node;
	struct mapping_node *copy = new_node(edit, &node->mapping);

	if (copy) {
		copy->priority = node->priority;
		copy->lower = hold_node(node->lower);
		copy->higher = hold_node(node->higher);
	}
	release_node(node);
	return copy;
}

/* Every address in `lower` is below every address in `higher`. */
static struct mapping_node *join(struct edit *edit, struct mapping_node *lower,
				 struct mapping_node *higher)
{
	if (!lower || !higher)
		return lower ?: higher;
	if (lower->priority > higher->priority) {
		lower = unshare_node(edit, lower);
		if (lower)
			lower->higher = join(edit, lower->higher, higher);
		return lower ?: higher;
	}
	higher = unshare_node(edit, higher);
	if (higher)
		higher->lower = join(edit, lower, higher->lower);
	return higher ?: lower;
}

/* Parts the tree at the address, cutting in two a mapping that spans it. */
static void split(struct edit *edit, struct mapping_node *node, uint64_t address,
		  struct mapping_node **lower, struct mapping_node **higher)
{
	struct mapping rest = { 0 };
	struct mapping_node **all_higher = higher;

	while ((node = unshare_node(edit, node))) {
		struct mapping *mapping = &node->mapping;

		if (mapping->start >= address) {
			*higher = node;
			higher = &node->lower;
			node = node->lower;
			continue;
		}
		if (mapping->end > address) {
			rest = *mapping;
			rest.file_offset += address - rest.start;
			rest.start = mapping->end = address;
		}
		*lower = node;
		lower = &node->higher;
		node = node->higher;
	}
	*lower = *higher = NULL;
	if (rest.file)
		*all_higher = join(edit, new_node(edit, &rest), *all_higher);
}

static bool map_in_layer(struct space_editor *editor, struct mapping_node **layer,
			 const struct mapping *mapping)
{
	struct edit edit = { editor };
	struct mapping_node *lower, *covered, *higher;

	if (mapping->start >= mapping->end)
		return true;
	split(&edit, *layer, mapping->start, &lower, &higher);
	split(&edit, higher, mapping->end, &covered, &higher);
	release_node(covered);
	if (mapping->file)
		lower = join(&edit, lower, new_node(&edit, mapping));
	*layer = join(&edit, lower, higher);
	return !edit.failed;
}

void address_space_put(struct address_space *space)
{
	if (!space || !was_last_holder(&space->refcount))
		return;
	release_node(space->top);
	release_node(space->beneath);
	free(space);
}

static bool begin_edit(struct space_editor *editor, struct address_space **space)
{
	struct address_space *old = *space;

	if (!old || is_shared(&old->refcount)) {
		struct address_space *copy = malloc(sizeof *copy);

		if (!copy)
			return false;
		*copy = (struct address_space){
			.refcount = 1,
			.top = old ? hold_node(old->top) : NULL,
			.beneath = old ? hold_node(old->beneath) : NULL,
		};
		address_space_put(old);
		*space = copy;
	}
	(*space)->serial = ++editor->last_serial;
	return true;
}

bool address_space_map(struct space_editor *editor, struct address_space **space,
		       const struct mapping *mapping)
{
	return begin_edit(editor, space) && map_in_layer(editor, &(*space)->top, mapping);
}

bool address_space_map_beneath(struct space_editor *editor, struct address_space **space,
			       const struct mapping *mapping)
{
	return begin_edit(editor, space) && map_in_layer(editor, &(*space)->beneath, mapping);
}

static const struct mapping *find_in_layer(const struct mapping_node *node, uint64_t address)
{
	while (node && (address < node->mapping.start || address >= node->mapping.end))
		node = address < node->mapping.start ? node->lower : node->higher;
	return node ? &node->mapping : NULL;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	if (!space)
		return NULL;
	return find_in_layer(space->top, address) ?: find_in_layer(space->beneath, address);
}

void address_space_gap(const struct address_space *space, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	for (const struct mapping_node *node = space->top; node;)
		if (address < node->mapping.start) {
			*end = MIN(*end, node->mapping.start);
			node = node->lower;
		} else {
			*start = MAX(*start, node->mapping.end);
			node = node->higher;
		}
}

void mappings_visit(const struct mapping_node *layer, mapping_visitor *visit, void *context)
{
	for (; layer; layer = layer->higher) {
		mappings_visit(layer->lower, visit, context);
		visit(context, &layer->mapping);
	}
}
