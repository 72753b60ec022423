#include "view/report/report.h"

#include <inttypes.h>

#include "base/pipeline.h"
#include "view/report/hierarchy.h"

#define DEFAULT_THRESHOLD 0.5
#define DEFAULT_TIME_QUANTUM (100 * NS_PER_MS)

enum { JOB_WORK = 4096 }; /* rows, and the cursors that their call trees start with */

struct report {
	const struct report_options *options;
	struct report_rows all;
	struct event_columns event_columns;
	struct hierarchy hierarchy; /* in place of `all` */
	struct output_file *out;
	unsigned workers;
	ARRAY(struct call_tree) trees; /* by worker */

	/* Of the event being written. */
	uint32_t event;
	struct query_row *rows;
	size_t row_count;
	bool with_graphs;
	struct call_threshold threshold;
	struct graph_view view;
};

/* Rows that one worker turns into text. */
struct row_job {
	const struct query_row *first, *end;
	struct buffer text;
};

struct profile_needs report_prepare(const struct report_options *options,
				    struct analysis_options *analysis)
{
	struct columns shown, order;

	/* Whether there are stacks is known only once every input has been read. */
	report_choose_columns(options, !options->no_children && !options->is_hierarchy, &shown,
			      &order);
	analysis->accepts_profiles = true;
	analysis->source_lines = columns_have(&shown, COLUMN_SRCLINE) ||
				 columns_have(&shown, COLUMN_SRCFILE) ||
				 options->graph.key != STEP_FUNCTION;
	return (struct profile_needs){
		.leaf_only = analysis->time_kind == TIME_CPU && !options->is_python &&
			     !columns_have(&shown, COLUMN_CHILDREN) &&
			     options->graph.style == GRAPH_NONE,
		.comm_only = !columns_have(&shown, COLUMN_PID) &&
			     !columns_have(&shown, COLUMN_TID) &&
			     !columns_have(&shown, COLUMN_TGID),
		.cpu = columns_have(&shown, COLUMN_CPU),
		.trace = columns_have(&shown, COLUMN_TRACE),
		.state = analysis->time_kind != TIME_CPU,
		.timeline = columns_have_waits(&shown),
		.keys = options->labels.keys,
		.other_keys = OTHER_COLUMN_KEYS,
		.time_quantum = columns_have_time(&shown)
					? options->time_quantum ?: DEFAULT_TIME_QUANTUM
					: 0,
		.time_of_day = columns_have(&shown, COLUMN_TOD),
	};
}

static struct amount total_of(const struct report *r, const struct profile_event *event)
{
	struct amount total = event->total;

	if (!r->options->is_relative)
		amount_add(&total, event->hidden);
	return total;
}

static void put_heading(struct buffer *text, const char *noun, const char *name,
			struct amount total)
{
	const char *unit = " KMG";

	for (; total.samples > 1000 && unit[1]; unit++)
		total.samples /= 1000;
	put_format(text, "# Samples: %" PRIu64 "%c of %s '", total.samples, *unit, noun);
	put_name(text, name);
	put_format(text, "'\n# Event count (approx.): %" PRIu64 "\n#\n", total.weight);
}

static struct call_threshold threshold_for(const struct report_options *options, uint64_t total)
{
	double percent = options->graph.has_threshold ? options->graph.threshold
			 : options->percent_limit > 0 ? options->percent_limit
						      : DEFAULT_THRESHOLD;
	double weight = total * (percent / 100);

	if (options->graph.style == GRAPH_FRACTAL)
		return (struct call_threshold){ .share = percent / 100 };
	return (struct call_threshold){ .weight = weight < 0x1p64 ? (uint64_t)weight : UINT64_MAX };
}

/* The query still owns the rows that are dropped, so they move to the end. */
static void drop_light_rows(struct report *r)
{
	size_t kept = 0;

	for (struct query_row *row = r->rows; row && row < r->rows + r->row_count; row++)
		if (table_share(&r->all.table, row) >= r->options->percent_limit) {
			struct query_row other = r->rows[kept];

			r->rows[kept++] = *row;
			*row = other;
		}
	r->row_count = kept;
}

static enum column first_key(const struct columns *columns)
{
	for (unsigned i = 0; i < columns->count; i++)
		if (columns->items[i] >= COLUMN_FIRST_KEY)
			return columns->items[i];
	return COLUMN_COUNT;
}

static bool has_graph(const struct report *r, const struct query_row *row)
{
	return r->with_graphs && row->total.weight >= r->threshold.weight &&
	       query_event_of(&r->all.query, row) == r->event;
}

static bool format_rows(void *context, unsigned worker, void *job, struct reel_error *err)
{
	const struct report *r = context;
	struct call_tree *tree = &r->trees.items[worker];
	struct row_job *rows = job;

	for (const struct query_row *row = rows->first; row < rows->end; row++) {
		put_table_row(&rows->text, &r->all.table, row);
		if (!has_graph(r, row))
			continue;
		if (!call_tree_start(tree, &r->all.query, row, r->threshold) ||
		    !call_tree_expand_all(tree))
			return fail_no_memory(err);
		put_call_graph(&rows->text, tree, &r->view);
	}
	return true;
}

static bool write_job(void *context, void *job, struct reel_error *err)
{
	return output_file_flush(((const struct report *)context)->out,
				 &((struct row_job *)job)->text, err);
}

static void free_job(UNUSED void *context, void *job)
{
	buffer_free(&((struct row_job *)job)->text);
	free(job);
}

static size_t work_of(const struct report *r, const struct query_row *row)
{
	return 1 + (has_graph(r, row) ? row->self_rows.count + row->occurrences.count : 0);
}

/* Each event has a table, and most are too small to be worth a thread. */
static unsigned workers_for_rows(const struct report *r)
{
	size_t work = 0;

	for (size_t i = 0; i < r->row_count; i++)
		work += work_of(r, &r->rows[i]);
	return work <= JOB_WORK ? 0 : MIN(work / JOB_WORK + 1, r->workers);
}

static bool write_rows(struct report *r, struct reel_error *err)
{
	const struct pipeline_options stages = {
		.workers = workers_for_rows(r),
		.context = r,
		.work = format_rows,
		.deliver = write_job,
		.release = free_job,
	};

	if (!array_extend(&r->trees, MAX(stages.workers, 1)))
		return fail_no_memory(err);
	SCOPED(pipeline_cleanup) struct pipeline *pipeline = pipeline_start(&stages, err);

	for (size_t next = 0; pipeline && next < r->row_count;) {
		struct row_job *job = NEW(struct row_job, err);

		if (!job)
			return false;
		job->first = &r->rows[next];
		for (size_t work = 0; work < JOB_WORK && next < r->row_count; next++)
			work += work_of(r, &r->rows[next]);
		job->end = r->rows + next;
		if (!pipeline_submit(pipeline, job, err))
			return false;
	}
	return pipeline && pipeline_drain(pipeline, err);
}

/* The event is the table's only one, or else its first, which has the call graphs. */
static bool write_table(struct report *r, uint32_t event, struct buffer *text,
			struct reel_error *err)
{
	const struct report_options *options = r->options;
	const struct profile_event *info = &r->all.query.profile->events.items[event];
	enum call_order order = r->all.query.options.order;
	struct report_table *table = &r->all.table;

	r->event = event;
	r->with_graphs = order != CALLS_NONE && info->has_stacks;
	table->total_weight = r->view.total_weight = total_of(r, info).weight;
	table->tie_direction = !r->with_graphs ? 0 : order == CALLERS_FIRST ? 1 : -1;
	r->threshold = threshold_for(options, table->total_weight);
	drop_light_rows(r);
	table_sort(table, r->rows, r->row_count);
	r->row_count = MIN(r->row_count, options->max_rows ?: SIZE_MAX);
	table_measure(table, r->rows, r->row_count);
	if (!options->no_comments)
		put_table_head(text, table);
	return output_file_flush(r->out, text, err) && write_rows(r, err);
}

static bool write_event(struct report *r, const struct profile *profile, uint32_t id,
			struct buffer *text, struct reel_error *err)
{
	const struct report_options *options = r->options;
	struct amount total = total_of(r, &profile->events.items[id]);

	if (!options->no_comments)
		put_heading(text, "event", profile->events.items[id].name, total);
	if (options->is_hierarchy) {
		if (!options->no_comments)
			put_hierarchy_head(text, &r->hierarchy);
		r->view.total_weight = total.weight;
		put_hierarchy(text, &r->hierarchy, id, &r->view,
			      threshold_for(options, total.weight),
			      total.weight * options->percent_limit / 100);
	} else {
		r->rows = report_rows_of(&r->all, id, &r->row_count);
		if (!write_table(r, id, text, err))
			return false;
	}
	put_text(text, "\n\n");
	return true;
}

static bool write_joined_events(struct report *r, const struct profile *profile,
				struct buffer *text, struct reel_error *err)
{
	struct event_columns *columns = &r->event_columns;
	SCOPED_BUFFER names = { 0 };
	struct amount total = { 0 };

	if (!event_columns_build(columns, &r->all.query))
		return fail_no_memory(err);
	if (!columns->events.count)
		return true;
	array_for (id, &columns->events) {
		struct amount own = total_of(r, &profile->events.items[*id]);

		put_format(&names, "%s%s", names.size ? ", " : "", profile->events.items[*id].name);
		columns->total_weights.items[id - columns->events.items] = own.weight;
		amount_add(&total, own);
	}
	if (!r->options->no_comments)
		put_heading(text, "events", buffer_string(&names), total);
	r->all.table.events = columns;
	r->rows = columns->merged.items;
	r->row_count = columns->merged.count;
	if (!write_table(r, columns->events.items[0], text, err))
		return false;
	put_text(text, "\n\n");
	return true;
}

static const char *only_name(const name_list *lists)
{
	return lists->count == 1 && !strchr(lists->items[0], ',') ? lists->items[0] : NULL;
}

/* Returns the other columns. With children, rows are of callers too, which may be in any DSO. */
static struct columns put_constant_keys(const struct report *r,
					const struct filter_options *filters, struct buffer *text)
{
	const struct columns *shown = &r->all.table.shown;
	const char *names[COLUMN_COUNT] = {
		[COLUMN_COMM] = only_name(&filters->comms),
		[COLUMN_DSO] =
			r->all.query.options.with_children ? NULL : only_name(&filters->dsos),
	};
	struct columns rest = { 0 };

	for (unsigned i = 0; i < shown->count; i++)
		if (!names[shown->items[i]])
			columns_add(&rest, shown->items[i]);
	if (first_key(&rest) == COLUMN_COUNT)
		return *shown;
	for (enum column key = COLUMN_FIRST_KEY; key < COLUMN_COUNT; key++)
		if (names[key] && columns_have(shown, key) && !r->options->no_comments) {
			put_text(text, key == COLUMN_COMM ? "# comm: " : "# dso: ");
			put_name(text, names[key]);
			put_u8(text, '\n');
		}
	return rest;
}

static void report_free(struct report *r)
{
	array_for (tree, &r->trees)
		call_tree_free(tree);
	array_free(&r->trees);
	event_columns_free(&r->event_columns);
	hierarchy_free(&r->hierarchy);
	report_rows_free(&r->all);
}

bool report_write(const struct profile *profile, const struct report_options *options,
		  const struct filter_options *filters, unsigned workers, struct output_file *out,
		  struct reel_error *err)
{
	SCOPED(report_free)
	struct report r = {
		.options = options,
		.out = out,
		.workers = workers,
		.view.options = &options->graph,
		.view.row_names_symbol =
			first_key(&options->sort) == COLUMN_SYMBOL && !options->fields.count,
		.view.separator = options->separator ?: ";",
	};
	SCOPED_BUFFER text = { 0 };

	if (!(options->is_hierarchy
		      ? hierarchy_run(&r.hierarchy, profile, options, err)
		      : report_rows_run(&r.all, profile, options, NULL, NULL, workers, err)))
		return false;
	r.all.table.shown = put_constant_keys(&r, filters, &text);
	if (!options->no_comments)
		put_format(&text, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			   profile->origin.lost);
	if (options->joins_events)
		return write_joined_events(&r, profile, &text, err) &&
		       output_file_flush(out, &text, err);
	array_for (event, &profile->events)
		if ((event->total.samples || event->hidden.samples) &&
		    !write_event(&r, profile, event - profile->events.items, &text, err))
			return false;
	return output_file_flush(out, &text, err);
}
