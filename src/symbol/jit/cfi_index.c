#include "symbol/jit/cfi_index.h"

#include <search.h>

/* The dump is read ahead of the samples, by up to about a second. */
enum { MAX_RETIRED = 4096 };

struct cfi_placement {
	uint64_t start, end;
	uint64_t since, until;
	struct cfi_function *function;
};

void cfi_function_put(struct cfi_function *function)
{
	if (!function ||
	    atomic_fetch_sub_explicit(&function->refcount, 1, memory_order_acq_rel) != 1)
		return;
	fde_table_free(function->cfi.table);
	free(function);
}

static struct cfi_function *function_get(struct cfi_function *function)
{
	atomic_fetch_add_explicit(&function->refcount, 1, memory_order_relaxed);
	return function;
}

/* Placements that overlap compare as equal. */
static int compare_placements(const void *left, const void *right)
{
	const struct cfi_placement *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct cfi_placement *find_overlap(const struct cfi_index *index, uint64_t start,
					  uint64_t end)
{
	struct cfi_placement key = { .start = start, .end = end };
	struct cfi_placement **node = tfind(&key, &index->tree, compare_placements);

	return node ? *node : NULL;
}

static void free_placement(void *placement)
{
	cfi_function_put(((struct cfi_placement *)placement)->function);
	free(placement);
}

static void retire(struct cfi_index *index, struct cfi_placement *placement, uint64_t time)
{
	tdelete(placement, &index->tree, compare_placements);
	index->retired = index->retired ?: calloc(MAX_RETIRED, sizeof *index->retired);
	if (index->retired) {
		struct cfi_placement *slot = &index->retired[index->retired_count++ % MAX_RETIRED];

		cfi_function_put(slot->function);
		*slot = *placement;
		slot->until = time;
		placement->function = NULL;
	}
	free_placement(placement);
}

/* Returns NULL for code that has no CFI. */
static struct cfi_function *function_of(const struct cfi_index *index,
					const struct jitdump_code *code)
{
	if (!code->name) {
		struct cfi_placement *old =
			find_overlap(index, code->old_start, code->old_start + 1);

		return old && old->start == code->old_start ? function_get(old->function) : NULL;
	}
	struct jit_cfi cfi = jitdump_cfi(code);
	struct cfi_function *function = cfi.table ? malloc(sizeof *function) : NULL;

	if (function)
		*function = (struct cfi_function){ .refcount = 1, .cfi = cfi };
	else
		fde_table_free(cfi.table);
	return function;
}

bool cfi_index_add(struct cfi_index *index, const struct jitdump_code *code)
{
	uint64_t end = code->start + code->size;

	if (end <= code->start)
		return true;
	struct cfi_function *function = function_of(index, code);
	struct cfi_placement *placement;

	while ((placement = find_overlap(index, code->start, end)))
		retire(index, placement, code->time);
	if (!function)
		return true;
	if ((placement = malloc(sizeof *placement))) {
		*placement = (struct cfi_placement){
			.start = code->start, .end = end, .since = code->time, .function = function
		};
		if (tsearch(placement, &index->tree, compare_placements))
			return true;
	}
	free(placement);
	cfi_function_put(function);
	return false;
}

static const struct cfi_placement *find_retired(const struct cfi_index *index, uint64_t address,
						uint64_t time)
{
	for (size_t age = 1; age <= MIN(index->retired_count, MAX_RETIRED); age++) {
		const struct cfi_placement *old =
			&index->retired[(index->retired_count - age) % MAX_RETIRED];

		if (old->until <= time)
			break;
		if (old->since <= time && address - old->start < old->end - old->start)
			return old;
	}
	return NULL;
}

struct cfi_function *cfi_index_find(const struct cfi_index *index, uint64_t *address, uint64_t time)
{
	const struct cfi_placement *placement = find_overlap(index, *address, *address + 1);

	if (!placement || placement->since > time)
		placement = find_retired(index, *address, time);
	if (!placement)
		return NULL;
	*address += placement->function->cfi.start - placement->start;
	return function_get(placement->function);
}

void cfi_index_free(struct cfi_index *index)
{
	tdestroy(index->tree, free_placement);
	for (size_t i = 0; i < MIN(index->retired_count, MAX_RETIRED); i++)
		cfi_function_put(index->retired[i].function);
	free(index->retired);
}
