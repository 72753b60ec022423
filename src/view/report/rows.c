/* The tally is walked twice: to weigh the rows, and then to gather the chains of the heavy ones. */
#include "view/report/rows.h"

struct walk {
	struct rows *rows;
	const struct tally *tally;
	const struct rows_options *options;
	struct map by_key; /* each row's index, plus one */
	bool is_gathering;
};

static struct row *row_for(struct walk *walk, uint32_t context, uint32_t site)
{
	uint64_t key = (uint64_t)context << 32 | site;
	union map_value *number = map_find(&walk->by_key, key);

	if (!number) {
		number = map_insert(&walk->by_key, key);
		if (!number || !array_push(&walk->rows->list, (struct row){ context, site }))
			return NULL;
		number->number = walk->rows->list.count;
	}
	return &walk->rows->list.items[number->number - 1];
}

static void visit(struct walk *walk, struct row *row, struct chain chain)
{
	if (row->last_total == chain.total + 1)
		return;
	row->last_total = chain.total + 1;
	if (!walk->is_gathering) {
		amount_add(&row->with_children, walk->tally->totals.items[chain.total].amount);
		row->longest_chain = MAX(row->longest_chain, chain.length);
		row->chain_count++;
	} else if (row->chains) {
		row->chains[row->chain_count++] = chain;
	}
}

/* The leaf's row gets the whole path. Any other gets the rest of it from its first appearance. */
static bool walk_total(struct walk *walk, uint32_t index)
{
	const struct path_total *total = &walk->tally->totals.items[index];
	const struct path *path = total->path;
	int direction = walk->options->direction;
	struct chain chain = { path->steps, path->depth, index };
	struct row *row = row_for(walk, total->context, path->leaf_site);

	if (!row)
		return false;
	if (direction < 0 && path->depth)
		chain.first += path->depth - 1;
	if (!walk->is_gathering)
		amount_add(&row->self, total->amount);
	visit(walk, row, chain);
	while (walk->options->with_children && chain.length) {
		row = row_for(walk, total->context, chain.first->site);
		if (!row)
			return false;
		visit(walk, row, chain);
		chain.first += --chain.length ? direction : 0;
	}
	return true;
}

static uint32_t first_total_of(const struct tally *tally, uint32_t event)
{
	uint32_t low = 0, high = tally->totals.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (tally->totals.items[middle].event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool walk_totals(struct walk *walk)
{
	uint32_t end = first_total_of(walk->tally, walk->options->event + 1);

	for (uint32_t i = first_total_of(walk->tally, walk->options->event); i < end; i++)
		if (!walk_total(walk, i))
			return false;
	return true;
}

static bool make_room_for_chains(struct rows *rows, uint64_t lightest)
{
	size_t count = 0;

	array_for (row, &rows->list)
		count += row->with_children.weight >= lightest ? row->chain_count : 0;
	struct chain *next = rows->chains = calloc(count + 1, sizeof *rows->chains);

	if (!next)
		return false;
	array_for (row, &rows->list) {
		if (row->with_children.weight >= lightest) {
			row->chains = next;
			next += row->chain_count;
		}
		row->chain_count = row->last_total = 0;
	}
	return true;
}

bool rows_build(struct rows *rows, const struct tally *tally, const struct rows_options *options,
		struct reel_error *err)
{
	struct walk walk = { rows, tally, options };
	bool ok = walk_totals(&walk);

	walk.is_gathering = true;
	if (ok && options->with_chains)
		ok = make_room_for_chains(rows, options->lightest_graph) && walk_totals(&walk);
	map_free(&walk.by_key);
	return ok || fail_no_memory(err);
}

void rows_free(struct rows *rows)
{
	array_free(&rows->list);
	free(MOVE(rows->chains));
}
