#include "view/report/report.h"

#include <inttypes.h>

#include "base/pipeline.h"
#include "view/report/graph.h"
#include "view/report/table.h"

#define DEFAULT_THRESHOLD 0.5

enum { STRETCH_WORK = 4096 }; /* rows and chains */

struct report {
	struct analysis *analysis;
	const struct report_options *options;
	struct columns shown, order;
	bool with_children, with_graphs;
	struct tally tally;
};

/* What writing one event's table needs. */
struct section {
	const struct report *report;
	const struct stream_event *event;
	struct table table;
	struct rows rows;
	struct graph_view view;
	struct call_tree model; /* of the workers' trees */
	ARRAY(struct call_tree) trees;
	struct output_file *out;
};

/* Rows that one worker turns into text. */
struct stretch {
	const struct row *first, *end;
	struct buffer text;
};

static bool any_event_has_stacks(const struct analysis *analysis)
{
	for (size_t i = 0; i < analysis_event_count(analysis); i++)
		if (analysis_event_at(analysis, i)->is_selected &&
		    analysis_event_at(analysis, i)->has_stacks)
			return true;
	return false;
}

struct report *report_read(struct analysis *analysis, const struct report_options *options,
			   struct reel_error *err)
{
	SCOPED(report_cleanup) struct report *report = NEW(struct report, err);
	bool has_stacks = any_event_has_stacks(analysis);

	if (!report)
		return NULL;
	*report = (struct report){ analysis, options, .tally.options = options };
	report_choose_columns(options, has_stacks && !options->no_children, &report->shown,
			      &report->order);
	report->with_children = columns_have(&report->shown, COLUMN_CHILDREN);
	report->with_graphs = has_stacks && options->graph.style != GRAPH_NONE;
	report->tally.keys = report->shown;
	struct profile_sink sink = {
		.context = &report->tally,
		.with_fields = columns_have(&report->shown, COLUMN_TRACE),
		.leaf_only = !report->with_children && !report->with_graphs,
		.add = tally_add,
	};

	if (!analysis_read(analysis, &sink, err))
		return NULL;
	tally_finish(&report->tally);
	return MOVE(report);
}

void report_free(struct report *report)
{
	if (report)
		tally_free(&report->tally);
	free(report);
}

static bool flush(struct buffer *text, struct output_file *out, struct reel_error *err)
{
	bool ok = buffer_check(text, err) && output_file_write(out, text->data, text->size, err);

	text->size = 0;
	return ok;
}

static void put_heading(struct buffer *text, const struct stream_event *event, bool is_relative)
{
	uint64_t samples = event->samples + (is_relative ? 0 : event->hidden_samples);
	const char *unit = " KMG";

	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	put_format(text, "# Samples: %" PRIu64 "%c of event '", samples, *unit);
	put_printable(text, event->name, strlen(event->name));
	put_format(text, "'\n# Event count (approx.): %" PRIu64 "\n#\n",
		   event->weight + (is_relative ? 0 : event->hidden_weight));
}

static double threshold_of(const struct report_options *options)
{
	if (options->graph.has_threshold)
		return options->graph.threshold;
	return options->percent_limit > 0 ? options->percent_limit : DEFAULT_THRESHOLD;
}

static uint64_t percent_of(uint64_t whole, double percent)
{
	double part = whole * (percent / 100);

	return part < 0x1p64 ? (uint64_t)part : UINT64_MAX;
}

static bool build_rows(struct section *s, struct reel_error *err)
{
	const struct report *report = s->report;
	const struct graph_options *graph = &report->options->graph;
	bool from_callers = graph->order ? graph->order == ORDER_CALLER : report->with_children;
	bool is_fractal = graph->style == GRAPH_FRACTAL;
	double threshold = threshold_of(report->options);
	struct rows_options options = {
		.event = s->event->index,
		.with_children = report->with_children,
		.direction = from_callers ? -1 : 1,
		.with_chains = report->with_graphs && s->event->has_stacks,
		.lightest_graph = is_fractal ? 0 : percent_of(s->table.total_weight, threshold),
	};

	s->model = (struct call_tree){ &report->tally, options.direction, options.lightest_graph,
				       is_fractal ? threshold / 100 : 0 };
	s->table.tie_direction = options.with_chains ? -options.direction : 0;
	if (!rows_build(&s->rows, &report->tally, &options, err))
		return false;
	table_sort(&s->table, &s->rows);
	return true;
}

static void drop_light_rows(struct section *s)
{
	double limit = s->report->options->percent_limit;
	size_t kept = 0;

	array_for (row, &s->rows.list)
		if (100.0 * row->with_children.weight >= limit * s->table.total_weight)
			s->rows.list.items[kept++] = *row;
	s->rows.list.count = kept;
}

static enum column first_key(const struct columns *columns)
{
	for (unsigned i = 0; i < columns->count; i++)
		if (columns->items[i] >= COLUMN_FIRST_KEY)
			return columns->items[i];
	return COLUMN_COUNT;
}

static bool format_stretch(void *context, unsigned worker, void *job, struct reel_error *err)
{
	const struct section *s = context;
	struct call_tree *tree = &s->trees.items[worker];
	struct stretch *stretch = job;

	for (const struct row *row = stretch->first; row < stretch->end; row++) {
		put_table_row(&stretch->text, &s->table, row);
		if (!row->chains)
			continue;
		if (!call_tree_grow(tree, row))
			return fail_no_memory(err);
		put_call_graph(&stretch->text, tree, &s->view);
	}
	return true;
}

static bool write_stretch(void *context, void *job, struct reel_error *err)
{
	return flush(&((struct stretch *)job)->text, ((const struct section *)context)->out, err);
}

static void free_stretch(UNUSED void *context, void *job)
{
	buffer_free(&((struct stretch *)job)->text);
	free(job);
}

static size_t work_of(const struct row *row)
{
	return 1 + (row->chains ? row->chain_count : 0);
}

/* Each event has a table, and most are too small to be worth a thread. */
static unsigned workers_for(const struct section *s)
{
	size_t work = 0;

	array_for (row, &s->rows.list)
		work += work_of(row);
	if (work <= STRETCH_WORK)
		return 0;
	return MIN(work / STRETCH_WORK + 1, analysis_workers(s->report->analysis));
}

static bool submit_stretches(const struct rows *rows, struct pipeline *pipeline,
			     struct reel_error *err)
{
	for (size_t next = 0; next < rows->list.count;) {
		struct stretch *stretch = NEW(struct stretch, err);

		if (!stretch)
			return false;
		stretch->first = &rows->list.items[next];
		for (size_t work = 0; work < STRETCH_WORK && next < rows->list.count; next++)
			work += work_of(&rows->list.items[next]);
		stretch->end = rows->list.items + next;
		if (!pipeline_submit(pipeline, stretch, err))
			return false;
	}
	return pipeline_drain(pipeline, err);
}

static bool write_rows(struct section *s, struct reel_error *err)
{
	struct pipeline_options stages = {
		.workers = workers_for(s),
		.context = s,
		.work = format_stretch,
		.deliver = write_stretch,
		.release = free_stretch,
	};

	while (s->trees.count < MAX(stages.workers, 1))
		if (!array_push(&s->trees, s->model))
			return fail_no_memory(err);
	struct pipeline *pipeline = pipeline_start(&stages, err);
	bool ok = pipeline && submit_stretches(&s->rows, pipeline, err);

	pipeline_free(pipeline);
	return ok;
}

static bool write_section(struct section *s, struct buffer *text, struct reel_error *err)
{
	const struct report_options *options = s->report->options;

	s->view = (struct graph_view){
		.options = &options->graph,
		.total_weight = s->table.total_weight,
		.row_names_symbol =
			first_key(&options->sort) == COLUMN_SYMBOL && !options->fields.count,
		.separator = options->separator ?: ";",
	};
	if (!build_rows(s, err))
		return false;
	drop_light_rows(s);
	table_measure(&s->table, s->rows.list.items, s->rows.list.count);
	if (!options->no_comments) {
		put_heading(text, s->event, options->is_relative);
		put_table_head(text, &s->table);
	}
	if (!flush(text, s->out, err) || !write_rows(s, err))
		return false;
	put_text(text, "\n\n");
	return true;
}

static void free_section(struct section *s)
{
	rows_free(&s->rows);
	array_for (tree, &s->trees)
		call_tree_free(tree);
	array_free(&s->trees);
}

static const char *only_name(const name_list *lists)
{
	return lists->count == 1 && !strchr(lists->items[0], ',') ? lists->items[0] : NULL;
}

/* With children, rows are of callers too, and those may be in any binary or function. */
static struct columns put_constant_keys(const struct report *report,
					const struct filter_options *filters, struct buffer *text)
{
	const char *names[COLUMN_COUNT] = {
		[COLUMN_COMM] = only_name(&filters->comms),
		[COLUMN_DSO] = report->with_children ? NULL : only_name(&filters->dsos),
	};
	struct columns rest = { 0 };

	for (unsigned i = 0; i < report->shown.count; i++)
		if (!names[report->shown.items[i]])
			columns_add(&rest, report->shown.items[i]);
	if (first_key(&rest) == COLUMN_COUNT)
		return report->shown;
	for (enum column key = COLUMN_FIRST_KEY; key < COLUMN_COUNT; key++)
		if (names[key] && columns_have(&report->shown, key) &&
		    !report->options->no_comments) {
			put_text(text, key == COLUMN_COMM ? "# comm: " : "# dso: ");
			put_printable(text, names[key], strlen(names[key]));
			put_u8(text, '\n');
		}
	return rest;
}

bool report_write(const struct report *report, const struct filter_options *filters,
		  struct output_file *out, struct reel_error *err)
{
	const struct report_options *options = report->options;
	SCOPED_BUFFER text = { 0 };
	struct columns shown = put_constant_keys(report, filters, &text);
	bool ok = true;

	if (!options->no_comments)
		put_format(&text, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			   analysis_totals(report->analysis)->lost);
	for (size_t i = 0; ok && i < analysis_event_count(report->analysis); i++) {
		const struct stream_event *event = analysis_event_at(report->analysis, i);
		uint64_t total = event->weight + (options->is_relative ? 0 : event->hidden_weight);
		struct section section = {
			.report = report,
			.event = event,
			.table = { &report->tally, shown, report->order, report->with_children,
				   .total_weight = total, .separator = options->separator },
			.out = out,
		};

		if (event->samples || event->hidden_samples)
			ok = write_section(&section, &text, err);
		free_section(&section);
	}
	return ok && flush(&text, out, err);
}
