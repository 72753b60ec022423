#include "view/report/report.h"

#include <inttypes.h>

#include "base/pipeline.h"
#include "view/report/graph.h"
#include "view/report/table.h"

#define DEFAULT_THRESHOLD 0.5
#define DEFAULT_TIME_QUANTUM (100 * NS_PER_MS)

enum { JOB_WORK = 4096 }; /* rows, and the cursors that their call trees start with */

/* What the columns mean to a query. */
static const char *const label_of_column[COLUMN_COUNT] = {
	[COLUMN_COMM] = LABEL_COMM, [COLUMN_PID] = LABEL_TID, [COLUMN_TID] = LABEL_TID,
	[COLUMN_TGID] = LABEL_PID,  [COLUMN_CPU] = LABEL_CPU, [COLUMN_TRACE] = LABEL_TRACE,
};
static const enum site_key site_key_of_column[COLUMN_COUNT] = {
	[COLUMN_DSO] = SITE_DSO,
	[COLUMN_SYMBOL] = SITE_SYMBOL,
	[COLUMN_SRCLINE] = SITE_SRCLINE,
	[COLUMN_SRCFILE] = SITE_SRCFILE,
};

struct report {
	const struct report_options *options;
	const char *label_keys[COLUMN_COUNT + 1];
	struct query query;
	struct label_cells cells;
	struct output_file *out;
	unsigned workers;
	ARRAY(struct call_tree) trees; /* by worker */

	/* Of the event being written. */
	struct report_table table;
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

static bool has_time(const struct columns *columns)
{
	return columns_have(columns, COLUMN_TIME) || columns_have(columns, COLUMN_TOD);
}

struct profile_needs report_prepare(const struct report_options *options,
				    struct analysis_options *analysis)
{
	struct columns shown, order;

	/* Whether there are stacks is known only once every input has been read. */
	report_choose_columns(options, !options->no_children, &shown, &order);
	analysis->accepts_profiles = true;
	analysis->source_lines = columns_have(&shown, COLUMN_SRCLINE) ||
				 columns_have(&shown, COLUMN_SRCFILE) ||
				 options->graph.key != STEP_FUNCTION;
	return (struct profile_needs){
		.leaf_only = !columns_have(&shown, COLUMN_CHILDREN) &&
			     options->graph.style == GRAPH_NONE,
		.comm_only = !columns_have(&shown, COLUMN_PID) &&
			     !columns_have(&shown, COLUMN_TID) &&
			     !columns_have(&shown, COLUMN_TGID),
		.cpu = columns_have(&shown, COLUMN_CPU),
		.trace = columns_have(&shown, COLUMN_TRACE),
		.keys = options->labels.keys,
		.other_keys = OTHER_COLUMN_KEYS,
		.time_quantum =
			has_time(&shown) ? options->time_quantum ?: DEFAULT_TIME_QUANTUM : 0,
		.time_of_day = columns_have(&shown, COLUMN_TOD),
	};
}

static bool any_event_has_stacks(const struct profile *profile)
{
	array_for (event, &profile->events)
		if (event->is_selected && event->has_stacks)
			return true;
	return false;
}

static bool run_query(struct report *r, const struct profile *profile, struct reel_error *err)
{
	const struct report_options *options = r->options;
	const struct columns *shown = &r->table.shown;
	bool has_stacks = any_event_has_stacks(profile);
	struct query_options query = {
		.label_keys = r->label_keys,
		.sites = { .step_key = options->graph.key,
			   .full_source_paths = options->full_source_paths },
		.hide_unresolved = options->hide_unresolved,
	};
	size_t label_count = 0;

	report_choose_columns(options, has_stacks && !options->no_children, &r->table.shown,
			      &r->table.order);
	for (const enum column *column = shown->items; column < shown->items + shown->count;
	     column++) {
		query.sites.keys |= site_key_of_column[*column];
		if (label_of_column[*column])
			r->label_keys[label_count++] = label_of_column[*column];
		if (*column >= COLUMN_FIRST_LABEL)
			r->label_keys[label_count++] =
				options->labels.keys[*column - COLUMN_FIRST_LABEL];
	}
	if (has_time(shown)) {
		r->label_keys[label_count++] = LABEL_TIME;
		r->label_keys[label_count++] = LABEL_TOD;
	}
	query.with_children = columns_have(shown, COLUMN_CHILDREN);
	if (has_stacks && options->graph.style != GRAPH_NONE)
		query.order = (options->graph.order ? options->graph.order == ORDER_CALLER
						    : query.with_children)
				      ? CALLERS_FIRST
				      : CALLEES_FIRST;
	return query_run(&r->query, profile, &query, err) &&
	       (label_cells_build(&r->cells, &r->query, options) || fail_no_memory(err));
}

static void put_heading(struct buffer *text, const char *event, struct amount total)
{
	const char *unit = " KMG";

	for (; total.samples > 1000 && unit[1]; unit++)
		total.samples /= 1000;
	put_format(text, "# Samples: %" PRIu64 "%c of event '", total.samples, *unit);
	put_name(text, event);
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
		if (100.0 * row->total.weight >=
		    r->options->percent_limit * r->table.total_weight) {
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
	return r->with_graphs && row->total.weight >= r->threshold.weight;
}

static bool format_rows(void *context, unsigned worker, void *job, struct reel_error *err)
{
	const struct report *r = context;
	struct call_tree *tree = &r->trees.items[worker];
	struct row_job *rows = job;

	for (const struct query_row *row = rows->first; row < rows->end; row++) {
		put_table_row(&rows->text, &r->table, row);
		if (!has_graph(r, row))
			continue;
		if (!call_tree_start(tree, &r->query, row, r->threshold) ||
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

static bool write_event(struct report *r, const struct profile_event *event, struct buffer *text,
			struct reel_error *err)
{
	const struct report_options *options = r->options;
	enum call_order order = r->query.options.order;
	struct amount total = event->total;

	if (!options->is_relative)
		amount_add(&total, event->hidden);
	r->with_graphs = order != CALLS_NONE && event->has_stacks;
	r->table.total_weight = r->view.total_weight = total.weight;
	r->table.tie_direction = !r->with_graphs ? 0 : order == CALLERS_FIRST ? 1 : -1;
	r->threshold = threshold_for(options, total.weight);
	drop_light_rows(r);
	table_sort(&r->table, r->rows, r->row_count);
	table_measure(&r->table, r->rows, r->row_count);
	if (!options->no_comments) {
		put_heading(text, event->name, total);
		put_table_head(text, &r->table);
	}
	if (!output_file_flush(r->out, text, err) || !write_rows(r, err))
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
	const struct columns *shown = &r->table.shown;
	const char *names[COLUMN_COUNT] = {
		[COLUMN_COMM] = only_name(&filters->comms),
		[COLUMN_DSO] = r->query.options.with_children ? NULL : only_name(&filters->dsos),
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
	label_cells_free(&r->cells);
	query_free(&r->query);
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
		.table = { .query = &r.query, .cells = &r.cells, .separator = options->separator },
		.view.options = &options->graph,
		.view.row_names_symbol =
			first_key(&options->sort) == COLUMN_SYMBOL && !options->fields.count,
		.view.separator = options->separator ?: ";",
	};
	SCOPED_BUFFER text = { 0 };
	size_t next = 0;

	if (!run_query(&r, profile, err))
		return false;
	r.table.shown = put_constant_keys(&r, filters, &text);
	if (!options->no_comments)
		put_format(&text, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			   profile->origin.lost);
	for (uint32_t id = 0; id < profile->events.count; id++) {
		const struct profile_event *event = &profile->events.items[id];
		size_t first = next;

		while (next < r.query.rows.count &&
		       query_event_of(&r.query, &r.query.rows.items[next]) == id)
			next++;
		r.row_count = next - first;
		r.rows = r.row_count ? &r.query.rows.items[first] : NULL;
		if ((event->total.samples || event->hidden.samples) &&
		    !write_event(&r, event, &text, err))
			return false;
	}
	return output_file_flush(out, &text, err);
}
