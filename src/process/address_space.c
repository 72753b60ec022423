/* Each layer is a persistent treap ordered by address. A node with one reference is edited in
 * place, and a shared node is copied first. Functions that take or return nodes transfer the
 * references. */
#include "process/address_space.h"

#include <sys/mman.h>

struct mapping_node {
	struct mapping mapping;
	struct mapping_node *left, *right;
	atomic_uint refcount;
	uint32_t priority;
};

struct treap_edit {
	struct address_space_editor *editor;
	bool failed; /* out of memory: mappings were dropped, but nothing leaked */
};

static bool is_shared(atomic_uint *refcount)
{
	return atomic_load_explicit(refcount, memory_order_acquire) > 1;
}

static bool put_is_last(atomic_uint *refcount)
{
	unsigned before = atomic_fetch_sub_explicit(refcount, 1, memory_order_acq_rel);

	assert(before);
	return before == 1;
}

static struct mapping_node *node_get(struct mapping_node *node)
{
	if (node)
		atomic_fetch_add_explicit(&node->refcount, 1, memory_order_relaxed);
	return node;
}

static void node_put(struct mapping_node *node)
{
	while (node && put_is_last(&node->refcount)) {
		struct mapping_node *right = node->right;

		node_put(node->left);
		atomic_fetch_sub_explicit(&node->mapping.file->mappings, 1, memory_order_release);
		free(node);
		node = right;
	}
}

static struct mapping_node *new_node(struct treap_edit *edit, const struct mapping *mapping)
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

static struct mapping_node *unshare_node(struct treap_edit *edit, struct mapping_node *node)
{
	if (!node || !is_shared(&node->refcount))
		return node;
	struct mapping_node *copy = new_node(edit, &node->mapping);

	if (copy) {
		copy->priority = node->priority;
		copy->left = node_get(node->left);
		copy->right = node_get(node->right);
	}
	node_put(node);
	return copy;
}

/* Joins two treaps. Every address in `left` must be below every address in `right`. */
static struct mapping_node *join(struct treap_edit *edit, struct mapping_node *left,
				 struct mapping_node *right)
{
	if (!left || !right)
		return left ?: right;
	if (left->priority > right->priority) {
		left = unshare_node(edit, left);
		if (left)
			left->right = join(edit, left->right, right);
		return left ?: right;
	}
	right = unshare_node(edit, right);
	if (right)
		right->left = join(edit, left, right->left);
	return right ?: left;
}

/* Splits the treap at the address. A mapping that spans the address is split in two. */
static void split(struct treap_edit *edit, struct mapping_node *node, uint64_t address,
		  struct mapping_node **left, struct mapping_node **right)
{
	struct mapping rest = { 0 };
	struct mapping_node **right_root = right;

	while ((node = unshare_node(edit, node))) {
		struct mapping *mapping = &node->mapping;

		if (mapping->start >= address) {
			*right = node;
			right = &node->left;
			node = node->left;
			continue;
		}
		if (mapping->end > address) {
			rest = *mapping;
			rest.file_offset += address - rest.start;
			rest.start = mapping->end = address;
		}
		*left = node;
		left = &node->right;
		node = node->right;
	}
	*left = *right = NULL;
	if (rest.file)
		*right_root = join(edit, new_node(edit, &rest), *right_root);
}

static bool map_in_layer(struct address_space_editor *editor, struct mapping_node **layer,
			 const struct mapping *mapping)
{
	struct treap_edit edit = { .editor = editor };
	struct mapping_node *left, *covered, *right;

	if (mapping->start >= mapping->end)
		return true;
	split(&edit, *layer, mapping->start, &left, &right);
	split(&edit, right, mapping->end, &covered, &right);
	node_put(covered);
	if (mapping->file)
		left = join(&edit, left, new_node(&edit, mapping));
	*layer = join(&edit, left, right);
	return !edit.failed;
}

void address_space_put(struct address_space *space)
{
	if (!space || !put_is_last(&space->refcount))
		return;
	node_put(space->top);
	node_put(space->fallback);
	free(space);
}

/* It looks at no more than *budget mappings, since each of many forks may cover thousands. */
static bool may_have_code_in(const struct mapping_node *node, const struct mapping *range,
			     unsigned *budget)
{
	while (node && (range->end <= node->mapping.start || range->start >= node->mapping.end))
		node = range->end <= node->mapping.start ? node->left : node->right;
	return node && (!(*budget)-- || node->mapping.protection & PROT_EXEC ||
			may_have_code_in(node->left, range, budget) ||
			may_have_code_in(node->right, range, budget));
}

static bool keeps_code(const struct address_space *space, const struct mapping *mapping)
{
	unsigned budget = 8;

	return space && !space->fallback && !(mapping->protection & PROT_EXEC) &&
	       !may_have_code_in(space->top, mapping, &budget);
}

static bool begin_edit(struct address_space_editor *editor, struct address_space **space,
		       bool is_same_code)
{
	struct address_space *old = *space;
	uint64_t serial = ++editor->last_serial, code_serial = serial;

	if (is_same_code)
		code_serial =
			old->code_serial == old->serial ? ++editor->last_serial : old->code_serial;

	if (!old || is_shared(&old->refcount)) {
		struct address_space *copy = malloc(sizeof *copy);

		if (!copy)
			return false;
		*copy = (struct address_space){
			.refcount = 1,
			.top = old ? node_get(old->top) : NULL,
			.fallback = old ? node_get(old->fallback) : NULL,
		};
		address_space_put(old);
		*space = copy;
	}
	(*space)->serial = serial;
	(*space)->code_serial = code_serial;
	return true;
}

bool address_space_map(struct address_space_editor *editor, struct address_space **space,
		       const struct mapping *mapping)
{
	return begin_edit(editor, space, keeps_code(*space, mapping)) &&
	       map_in_layer(editor, &(*space)->top, mapping);
}

bool address_space_map_fallback(struct address_space_editor *editor, struct address_space **space,
				const struct mapping *mapping)
{
	return begin_edit(editor, space, false) &&
	       map_in_layer(editor, &(*space)->fallback, mapping);
}

static const struct mapping *find_in_layer(const struct mapping_node *node, uint64_t address)
{
	while (node && (address < node->mapping.start || address >= node->mapping.end))
		node = address < node->mapping.start ? node->left : node->right;
	return node ? &node->mapping : NULL;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	if (!space)
		return NULL;
	return find_in_layer(space->top, address) ?: find_in_layer(space->fallback, address);
}

void address_space_gap(const struct address_space *space, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	for (const struct mapping_node *node = space->top; node;)
		if (address < node->mapping.start) {
			*end = MIN(*end, node->mapping.start);
			node = node->left;
		} else {
			*start = MAX(*start, node->mapping.end);
			node = node->right;
		}
}

void mappings_visit(const struct mapping_node *layer, mapping_visitor *visit, void *context)
{
	for (; layer; layer = layer->right) {
		mappings_visit(layer->left, visit, context);
		visit(context, &layer->mapping);
	}
}
