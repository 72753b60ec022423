#include "view/annotate/annotate.h"

#include "base/units.h"

static int compare_hot_functions(const void *first, const void *second)
{
	const struct hot_function *a = first, *b = second;

	return COMPARE(a->event, b->event)
		       ?: COMPARE(b->amount.weight, a->amount.weight)
				  ?: COMPARE(a->function, b->function);
}

/* A C++ or Rust function may be named without its parameters, and a versioned one without "@". */
static bool has_name(const struct profile_function *function, const char *name)
{
	return !name ||
	       (starts_with(function->name, name) && strchr("(@", function->name[strlen(name)]));
}

static bool fail_no_samples(const struct profile *profile, const char *symbol,
			    struct reel_error *err)
{
	struct suggestion nearest = { .word = symbol };

	fail(err, REEL_INVALID, "no sample fell in a function '%s'", symbol);
	array_for (function, &profile->functions)
		suggest(&nearest, function->name);
	if (*nearest.best && nearest.distance)
		return advise(err, "did you mean '%s'?", nearest.best);
	return advise(err, "'perfreel report --no-children' lists those that have samples; an "
			   "inlined function's are its caller's");
}

bool hot_functions_find(hot_function_list *list, const struct profile *profile, const char *symbol,
			struct reel_error *err)
{
	SCOPED(map_free) struct map places = { 0 };

	array_for (row, &profile->rows) {
		uint32_t event = profile_labels_of(profile, row)->event;
		uint32_t function =
			profile_frame(profile, profile_self_frame(profile, row))->function;

		if (function == PROFILE_NONE ||
		    !has_name(&profile->functions.items[function], symbol))
			continue;
		union map_value *place = map_insert(&places, (uint64_t)event << 32 | function);

		if (!place ||
		    (!place->number && !array_push(list, (struct hot_function){ event, function })))
			return fail_no_memory(err);
		place->number = place->number ?: list->count;
		assert(list->items);
		struct hot_function *hot = &list->items[place->number - 1];

		amount_add(&hot->amount, row->amount);
		if (!array_push(&hot->rows, row - profile->rows.items))
			return fail_no_memory(err);
	}
	array_sort(list, compare_hot_functions);
	return list->count || !symbol || fail_no_samples(profile, symbol, err);
}

void hot_functions_free(hot_function_list *list)
{
	array_for (hot, list)
		array_free(&hot->rows);
	array_free(list);
}

static int width_of_value(enum graph_value value)
{
	return value == VALUE_PERIOD ? 12 : 8;
}

void put_annotation_heading(struct buffer *out, enum graph_value value)
{
	static const char *const titles[] = {
		[VALUE_PERCENT] = "Percent", [VALUE_PERIOD] = "Period", [VALUE_COUNT] = "Samples"
	};

	put_format(out, " %-*s", width_of_value(value), titles[value]);
}

void put_annotation_amount(struct buffer *out, enum graph_value value, const struct amount *amount,
			   uint64_t whole)
{
	int width = width_of_value(value);

	if (!amount)
		put_repeated(out, ' ', width);
	else if (value == VALUE_PERCENT)
		put_format(out, "%*.2f", width, whole ? 100.0 * amount->weight / whole : 0);
	else
		put_format(out, "%*" PRIu64, width,
			   value == VALUE_PERIOD ? amount->weight : amount->samples);
}

void end_annotation_heading(struct buffer *out, size_t start, const struct profile_event *event,
			    struct amount total, bool is_global)
{
	put_text(out, " for ");
	put_name(out, event->name);
	put_format(out, " (%" PRIu64 " samples, percent: %s period)\n", total.samples,
		   is_global ? "global" : "local");
	put_repeated(out, '-', out->size - start);
	put_u8(out, '\n');
}

static void put_listing(struct buffer *out, const struct code_listing *listing,
			const struct profile *profile, const struct hot_function *hot,
			const struct annotate_text_options *options)
{
	const struct profile_function *function = &profile->functions.items[hot->function];
	const struct profile_event *event = &profile->events.items[hot->event];
	uint64_t whole = (options->is_global ? event->total : listing->total).weight;
	const struct listing_line *first = listing->lines.items;

	put_annotation_heading(out, options->value);
	put_text(out, "|\tSource code & Disassembly of ");
	put_name(out, profile->dsos.items[function->dso].name);
	end_annotation_heading(out, 0, event, listing->total, options->is_global);
	while (first->kind != LISTING_INSTRUCTION)
		first++;
	put_annotation_amount(out, options->value, NULL, 0);
	put_format(out, " : %016" PRIx64 " <", first->address);
	put_name(out, function->name);
	put_text(out, ">:\n");
	array_for (line, &listing->lines) {
		bool is_instruction = line->kind == LISTING_INSTRUCTION;

		put_annotation_amount(out, options->value, is_instruction ? &line->amount : NULL,
				      whole);
		if (is_instruction)
			put_format(out, " :   %" PRIx64 ":   %s\n", line->address, line->text);
		else
			put_format(out, " : %s\n", line->text);
	}
}

bool annotate_write(struct annotator *annotator, const struct profile *profile,
		    const struct annotate_text_options *options, struct output_file *out,
		    struct reel_error *err)
{
	SCOPED(hot_functions_free) hot_function_list list = { 0 };
	SCOPED(map_free) struct map failed_dsos = { 0 };
	SCOPED_BUFFER text = { 0 };
	size_t failed = 0;

	if (!hot_functions_find(&list, profile, options->symbol, err))
		return false;
	array_for (hot, &list) {
		SCOPED_LISTING listing = { 0 };
		uint32_t dso = profile->functions.items[hot->function].dso;

		if (100.0 * hot->amount.weight <
		    options->percent_limit * profile->events.items[hot->event].total.weight)
			continue;
		if (listing_make(&listing, annotator, profile, hot->function, hot->rows.items,
				 hot->rows.count, err)) {
			put_listing(&text, &listing, profile, hot, options);
			if (!output_file_flush(out, &text, err))
				return false;
		} else if (err->status == REEL_NO_MEMORY || ++failed == list.count) {
			return false;
		} else if (!map_find(&failed_dsos, dso) && map_insert(&failed_dsos, dso)) {
			notify(&annotator->notices, NOTICE_WARNING, "%s%s%s", err->message,
			       *err->advice ? "; " : "", err->advice);
		}
	}
	return true;
}
