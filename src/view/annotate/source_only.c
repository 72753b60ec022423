/* Each source file's lines, with the samples that fell on them. */
#include "view/annotate/annotate.h"

enum { CONTEXT_LINES = 3 };

struct line_sum {
	uint32_t event, dso, line;
	const char *file;
	struct amount amount;
	struct amount of_file;
};

typedef ARRAY(struct line_sum) line_sum_list;

static void line_sums_free(line_sum_list *sums)
{
	array_free(sums);
}

static bool in_same_file(const struct line_sum *a, const struct line_sum *b)
{
	return a->event == b->event && a->file == b->file;
}

static int compare_line_sums(const void *first, const void *second)
{
	const struct line_sum *a = first, *b = second;

	return COMPARE(a->event, b->event)
		       ?: COMPARE(b->of_file.weight, a->of_file.weight)
				  ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* Leaves one sum for each line: by event, the hottest file first, and then by line. */
static void order_line_sums(line_sum_list *sums)
{
	size_t kept = 0;

	array_sort(sums, compare_line_sums);
	array_for (sum, sums)
		if (kept && compare_line_sums(sum, &sums->items[kept - 1]) == 0)
			amount_add(&sums->items[kept - 1].amount, sum->amount);
		else
			sums->items[kept++] = *sum;
	sums->count = kept;
	for (size_t first = 0, end; first < kept; first = end) {
		struct amount total = { 0 };

		for (end = first;
		     end < kept && in_same_file(&sums->items[first], &sums->items[end]); end++)
			amount_add(&total, sums->items[end].amount);
		for (size_t i = first; i < end; i++)
			sums->items[i].of_file = total;
	}
	array_sort(sums, compare_line_sums);
}

static bool sum_lines(line_sum_list *sums, const struct profile *profile, const char *symbol,
		      struct reel_error *err)
{
	SCOPED(hot_functions_free) hot_function_list list = { 0 };

	if (!hot_functions_find(&list, profile, symbol, err))
		return false;
	array_for (hot, &list)
		array_for (id, &hot->rows) {
			const struct profile_row *row = &profile->rows.items[*id];
			const struct profile_frame *leaf = profile_frame(profile, row->leaf);

			if (leaf->file && leaf->line &&
			    !array_push(sums, (struct line_sum){ hot->event, leaf->dso, leaf->line,
								 leaf->file, row->amount }))
				return fail_no_memory(err);
		}
	order_line_sums(sums);
	if (sums->count || !profile->total.samples)
		return true;
	fail(err, REEL_UNSUPPORTED, "no sample has a source line");
	return advise(err, "build with -g, or install the debug files; annotate without "
			   "--source-only needs neither");
}

static void put_file(struct buffer *out, const struct line_sum *sum, const struct line_sum *end,
		     const struct source_text *file, enum graph_value value, uint64_t whole)
{
	uint64_t context = file->is_found ? CONTEXT_LINES : 0, next = 1;

	for (; sum < end; sum++) {
		uint64_t first = MAX(next, sum->line - MIN(sum->line, context));
		uint64_t last = MAX(sum->line, MIN(sum->line + context, file->line_ends.count));

		if (sum + 1 < end)
			last = MIN(last, sum[1].line - 1);
		if (first > next && context) {
			put_annotation_amount(out, value, NULL, 0);
			put_text(out, " : ...\n");
		}
		for (next = first; next <= last; next++) {
			put_annotation_amount(out, value, next == sum->line ? &sum->amount : NULL,
					      whole);
			put_format(out, " : %-5" PRIu64, next);
			put_source_text(out, file, next);
			put_u8(out, '\n');
		}
	}
}

bool annotate_write_sources(struct annotator *annotator, const struct profile *profile,
			    const struct annotate_text_options *options, struct output_file *out,
			    struct reel_error *err)
{
	SCOPED(line_sums_free) line_sum_list sums = { 0 };
	SCOPED_BUFFER text = { 0 };

	if (!sum_lines(&sums, profile, options->symbol, err))
		return false;
	for (size_t first = 0, end = 0; first < sums.count; first = end) {
		const struct line_sum *sum = &sums.items[first];
		const struct profile_event *event = &profile->events.items[sum->event];

		while (end < sums.count && in_same_file(sum, &sums.items[end]))
			end++;
		if (100.0 * sum->of_file.weight < options->percent_limit * event->total.weight)
			continue;
		const struct source_text *file = annotator_source(
			annotator, sum->file, &profile->dsos.items[sum->dso].build_id,
			profile_build_time(annotator, profile, sum->dso));

		if (!file)
			return fail_no_memory(err);
		put_annotation_heading(&text, options->value);
		put_text(&text, "|\tSource code of ");
		put_name(&text, sum->file);
		end_annotation_heading(&text, 0, event, sum->of_file, options->is_global);
		put_file(&text, sum, sums.items + end, file, options->value,
			 (options->is_global ? event->total : sum->of_file).weight);
		if (!output_file_flush(out, &text, err))
			return false;
	}
	return true;
}
