#include "view/report/event_columns.h"

static uint64_t keys_of(const struct event_columns *columns, const struct query_row *row)
{
	return (uint64_t)columns->twin_by_group.items[row->group] << 32 | row->site;
}

static bool find_twins(struct event_columns *columns, const struct query *query)
{
	SCOPED(intern_free) struct intern sets = { 0 };

	for (uint32_t group = 0; group < group_count(&query->groups); group++) {
		const struct label_set *set = group_labels(&query->groups, group);
		uint32_t twin = label_set_intern(&sets, 0, set->labels, set->count);

		if (twin == INTERN_NONE || !array_push(&columns->twin_by_group, twin))
			return false;
	}
	return true;
}

bool event_columns_build(struct event_columns *columns, const struct query *query)
{
	size_t column = 0;

	array_for (event, &query->profile->events)
		if (event->total.samples &&
		    !array_push(&columns->events, event - query->profile->events.items))
			return false;
	size_t width = columns->events.count;

	if (!find_twins(columns, query) || !array_extend(&columns->total_weights, width))
		return false;
	array_for (row, &query->rows) {
		union map_value *place =
			map_insert(&columns->merged_by_keys, keys_of(columns, row));

		if (!place || (!place->number &&
			       !(array_push(&columns->merged, *row) &&
				 array_extend(&columns->members, columns->merged.count * width))))
			return false;
		place->number = place->number ?: columns->merged.count;
		while (columns->events.items[column] != query_event_of(query, row))
			column++;
		columns->members.items[(place->number - 1) * width + column] = row;
	}
	return true;
}

const struct query_row *event_columns_row(const struct event_columns *columns,
					  const struct query_row *row, size_t column)
{
	size_t index = map_find(&columns->merged_by_keys, keys_of(columns, row))->number - 1;

	return columns->members.items[index * columns->events.count + column];
}

void event_columns_free(struct event_columns *columns)
{
	array_free(&columns->events);
	array_free(&columns->total_weights);
	array_free(&columns->merged);
	array_free(&columns->twin_by_group);
	map_free(&columns->merged_by_keys);
	array_free(&columns->members);
}
