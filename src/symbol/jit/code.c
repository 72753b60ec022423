#include "symbol/jit/code.h"

bool jit_code_add(struct jit_code *code, struct jit_function function)
{
	/* Skips a function that is empty or wraps around the address space. */
	if (function.symbol.start + function.symbol.size <= function.symbol.start)
		return true;
	function.number = code->functions.count;
	return function.symbol.name && code->functions.count < UINT32_MAX &&
	       array_push(&code->functions, function);
}

static int compare_functions(const void *left, const void *right)
{
	const struct jit_function *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool collect_bounds(struct jit_code *code)
{
	size_t count = 0;

	array_for (function, &code->functions)
		if (!array_push(&code->bounds, function->symbol.start) ||
		    !array_push(&code->bounds, function->symbol.start + function->symbol.size))
			return false;
	array_sort(&code->bounds, compare_addresses);
	array_for (bound, &code->bounds)
		if (!count || *bound != code->bounds.items[count - 1])
			code->bounds.items[count++] = *bound;
	code->bounds.count = count;
	return true;
}

/* Returns the leaf for the interval that contains the address, which is at least bounds[0]. */
static size_t leaf_of(const struct jit_code *code, uint64_t address)
{
	size_t low = 0;

	for (size_t left = code->bounds.count; left > 1; left -= left / 2)
		if (code->bounds.items[low + left / 2] <= address)
			low += left / 2;
	return code->bounds.count + low;
}

/* The first pass counts each node's members, and the second stores them in reverse order. */
static void add_to_node(struct jit_code *code, size_t node, size_t function)
{
	if (code->members.count)
		code->members.items[--code->firsts.items[node]] = function;
	else
		code->firsts.items[node]++;
}

static void add_to_nodes(struct jit_code *code)
{
	for (size_t i = code->functions.count; i-- > 0;) {
		const struct symbol *symbol = &code->functions.items[i].symbol;
		size_t low = leaf_of(code, symbol->start);
		size_t high = leaf_of(code, symbol->start + symbol->size);

		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				add_to_node(code, low++, i);
			if (high % 2)
				add_to_node(code, --high, i);
		}
	}
}

void jit_code_index(struct jit_code *code)
{
	size_t total = 0;

	array_sort(&code->functions, compare_functions);
	if (!collect_bounds(code) || !array_extend(&code->firsts, 2 * code->bounds.count + 1))
		return;
	add_to_nodes(code);
	array_for (first, &code->firsts) {
		total += *first;
		*first = total;
	}
	if (array_extend(&code->members, total))
		add_to_nodes(code);
}

/* Returns 1 + the index of the node's last function loaded by that time, or 0 if there is none. */
static size_t latest_in(const struct jit_code *code, size_t node, uint64_t time)
{
	size_t first = code->firsts.items[node], low = first, high = code->firsts.items[node + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (code->functions.items[code->members.items[middle]].time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low > first ? code->members.items[low - 1] + (size_t)1 : 0;
}

static const struct jit_function *find_in_stretch(const struct jit_code *code, uint64_t address,
						  uint64_t time)
{
	size_t latest = 0;

	if (!code->members.count || address < code->bounds.items[0])
		return NULL;
	for (size_t node = leaf_of(code, address); node; node /= 2) {
		size_t candidate = latest_in(code, node, time);

		latest = MAX(latest, candidate);
	}
	return latest ? &code->functions.items[latest - 1] : NULL;
}

const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 uint64_t time)
{
	const struct jit_function *function = NULL;

	for (; code && !function; code = code->older)
		function = find_in_stretch(code, address, time);
	return function;
}

const struct jit_line *jit_code_line(const struct jit_code *code,
				     const struct jit_function *function, uint64_t address)
{
	const struct jit_details *details = function->details;
	uint64_t offset = address - function->symbol.start + code->line_bias;
	size_t low = 0;

	if (!details || !details->line_count)
		return NULL;
	/* A prologue may precede the first line, and counts as part of it. */
	for (size_t left = details->line_count; left > 1; left -= left / 2)
		if (details->lines[low + left / 2].offset <= offset)
			low += left / 2;
	return &details->lines[low];
}

void jit_code_free(struct jit_code *code)
{
	array_for (table, &code->tables)
		fde_table_free(*table);
	array_free(&code->tables);
	array_free(&code->functions);
	array_free(&code->bounds);
	array_free(&code->firsts);
	array_free(&code->members);
	intern_free(&code->files);
	arena_free(&code->storage);
}
