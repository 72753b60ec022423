#include "view/report/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/wall_time.h"

/* Sets *failed when memory runs out. */
static const char *cell_string(struct label_cells *cells, const char *raw, bool *failed)
{
	SCOPED_BUFFER escaped = { 0 };

	put_name(&escaped, raw);
	const char *string = intern_string(&cells->strings, buffer_string(&escaped));

	*failed |= !string || escaped.failed;
	return string;
}

/* Label sets are in the order of their first samples, so a later comm replaces an earlier one. */
static bool find_names(const struct profile *profile, struct map *threads, struct map *processes)
{
	array_for (entry, &profile->label_sets.entries) {
		int32_t pid = label_id(entry->bytes, LABEL_PID),
			tid = label_id(entry->bytes, LABEL_TID);
		union map_value *thread = map_insert(threads, (uint32_t)tid);
		union map_value *process = map_insert(processes, (uint32_t)pid);

		if (!thread || !process)
			return false;
		thread->pointer = (void *)label_comm(entry->bytes);
		if (tid == pid || !process->pointer)
			process->pointer = thread->pointer;
	}
	return true;
}

static const char *title_string(struct label_cells *cells, const char *key, bool *failed)
{
	SCOPED_BUFFER title = { 0 };

	put_format(&title, "%c%s", toupper((uint8_t)*key), key + 1);
	*failed |= title.failed;
	return cell_string(cells, buffer_string(&title), failed);
}

static const char *label_cell(struct label_cells *cells, const struct label *label, bool *failed)
{
	char number[24];

	if (!label || label->string)
		return cell_string(cells, label ? label->string : "[none]", failed);
	snprintf(number, sizeof number, "%" PRId64, label->number);
	return cell_string(cells, number, failed);
}

static void fill_time(struct label_cells *cells, struct group_cells *group,
		      const struct label_set *labels, bool in_nanoseconds, bool *failed)
{
	const struct label *tod = label_find(labels, LABEL_TOD);
	const struct label *time = tod ?: label_find(labels, LABEL_TIME);
	SCOPED_BUFFER text = { 0 };

	group->time = time ? time->number : 0;
	if (tod)
		put_time_of_day(&text, group->time, in_nanoseconds);
	else
		put_format(&text, "%" PRIu64 ".%0*" PRIu64, group->time / NS_PER_SECOND,
			   in_nanoseconds ? 9 : 6,
			   group->time % NS_PER_SECOND / (in_nanoseconds ? 1 : 1000));
	group->time_text = cell_string(cells, buffer_string(&text), failed);
	*failed |= text.failed;
}

bool label_cells_build(struct label_cells *cells, const struct query *query,
		       const struct report_options *options)
{
	SCOPED(map_free) struct map threads = { 0 };
	SCOPED(map_free) struct map processes = { 0 };
	bool failed = !find_names(query->profile, &threads, &processes) ||
		      !array_extend(&cells->by_group, group_count(&query->groups));

	for (size_t i = 0; options->labels.keys[i]; i++)
		cells->titles[i] = title_string(cells, options->labels.keys[i], &failed);
	for (uint32_t id = 0; !failed && id < cells->by_group.count; id++) {
		const struct label_set *labels = group_labels(&query->groups, id);
		struct group_cells *group = &cells->by_group.items[id];

		group->pid = label_id(labels, LABEL_PID);
		group->tid = label_id(labels, LABEL_TID);
		group->cpu = label_id(labels, LABEL_CPU);
		group->comm = cell_string(cells, label_comm(labels), &failed);
		group->trace = cell_string(cells, label_string(labels, LABEL_TRACE, ""), &failed);
		for (size_t i = 0; options->labels.keys[i]; i++)
			group->labels[i] = label_cell(
				cells, label_find(labels, options->labels.keys[i]), &failed);
		if (label_find(labels, LABEL_TIME) || label_find(labels, LABEL_TOD))
			fill_time(cells, group, labels, options->in_nanoseconds, &failed);
		group->thread_name = cell_string(
			cells, map_pointer(&threads, (uint32_t)group->tid) ?: "", &failed);
		group->process_name = cell_string(
			cells, map_pointer(&processes, (uint32_t)group->pid) ?: "", &failed);
	}
	return !failed;
}

void label_cells_free(struct label_cells *cells)
{
	array_free(&cells->by_group);
	intern_free(&cells->strings);
}
