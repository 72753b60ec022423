#include "view/report/options.h"

#include <math.h>
#include <stdio.h>

#include "base/units.h"

struct option_word {
	const char *text;
	int meaning;
};

static const struct option_word column_words[] = {
	{ "overhead", COLUMN_OVERHEAD }, { "overhead_children", COLUMN_CHILDREN },
	{ "sample", COLUMN_SAMPLES },	 { "period", COLUMN_PERIOD },
	{ "comm", COLUMN_COMM },	 { "pid", COLUMN_PID },
	{ "tid", COLUMN_TID },		 { "tgid", COLUMN_TGID },
	{ "cpu", COLUMN_CPU },		 { "dso", COLUMN_DSO },
	{ "symbol", COLUMN_SYMBOL },	 { "symoff", COLUMN_SYMOFF },
	{ "srcline", COLUMN_SRCLINE },	 { "srcfile", COLUMN_SRCFILE },
	{ "trace", COLUMN_TRACE },	 { "time", COLUMN_TIME },
	{ "tod", COLUMN_TOD },		 { "waits", COLUMN_WAITS },
	{ "median", COLUMN_MEDIAN },	 { "p99", COLUMN_P99 },
	{ "longest", COLUMN_LONGEST },	 { 0 },
};
static const struct option_word style_words[] = {
	{ "graph", GRAPH_TREE },    { "fractal", GRAPH_FRACTAL }, { "flat", GRAPH_FLAT },
	{ "folded", GRAPH_FOLDED }, { "none", GRAPH_NONE },	  { 0 },
};
static const struct option_word order_words[] = { { "caller", ORDER_CALLER },
						  { "callee", ORDER_CALLEE },
						  { 0 } };
static const struct option_word key_words[] = { { "function", STEP_FUNCTION },
						{ "address", STEP_ADDRESS },
						{ "srcline", STEP_SRCLINE },
						{ 0 } };
static const struct option_word value_words[] = {
	{ "percent", VALUE_PERCENT }, { "period", VALUE_PERIOD }, { "count", VALUE_COUNT }, { 0 }
};

/* As in perf, a prefix is enough: "sym". */
static const struct option_word *find_word(const struct option_word *words, const char *start)
{
	while (words->text && !starts_with(words->text, start))
		words++;
	return words->text ? words : NULL;
}

struct option_item {
	char text[256];
};

static bool take_option_item(const char **at, struct option_item *part)
{
	size_t length = strcspn(*at += strspn(*at, ", "), ", ");

	snprintf(part->text, sizeof part->text, "%.*s", (int)length, *at);
	*at += length;
	return length;
}

bool columns_have(const struct columns *columns, enum column column)
{
	for (unsigned i = 0; i < columns->count; i++)
		if (columns->items[i] == column)
			return true;
	return false;
}

void columns_add(struct columns *columns, enum column column)
{
	if (!columns_have(columns, column))
		columns->items[columns->count++] = column;
}

static void add_all(struct columns *columns, const struct columns *more)
{
	for (unsigned i = 0; i < more->count; i++)
		columns_add(columns, more->items[i]);
}

static const struct columns default_keys = { { COLUMN_COMM, COLUMN_DSO, COLUMN_SYMBOL }, 3 };

bool is_column_name(const char *word)
{
	return find_word(column_words, word);
}

static bool add_label_column(struct columns *columns, struct label_columns *labels, const char *key,
			     struct reel_error *err)
{
	uint32_t index = intern_add(&labels->strings, key, strlen(key));

	if (index == INTERN_NONE)
		return fail_no_memory(err);
	if (index >= MAX_LABEL_COLUMNS)
		return fail(err, REEL_INVALID, "a report has room for %d labels",
			    MAX_LABEL_COLUMNS);
	labels->keys[index] = intern_bytes(&labels->strings, index);
	columns_add(columns, COLUMN_FIRST_LABEL + index);
	return true;
}

bool columns_parse(struct columns *columns, struct label_columns *labels, const char *text,
		   struct reel_error *err)
{
	struct option_item part;

	*columns = *text == '+' ? default_keys : (struct columns){ 0 };
	for (const char *at = text + (*text == '+'); take_option_item(&at, &part);) {
		const struct option_word *word = find_word(column_words, part.text);

		if (word)
			columns_add(columns, word->meaning);
		else if (!add_label_column(columns, labels, part.text, err))
			return false;
	}
	return columns->count || fail(err, REEL_INVALID, "there is no key in '%s'", text);
}

static bool parse_threshold(struct graph_options *graph, const char *text, struct reel_error *err)
{
	char *end;

	graph->threshold = strtod(text, &end);
	graph->has_threshold = true;
	if (end > text && !*end && isfinite(graph->threshold) && graph->threshold >= 0)
		return true;
	fail(err, REEL_INVALID, "'%s' is not a call graph option", text);
	return advise(err, "give any of graph|fractal|flat|folded|none, a threshold in percent, a "
			   "limit, caller|callee, function|address|srcline, percent|period|count");
}

bool graph_options_parse(struct graph_options *graph, const char *text, struct reel_error *err)
{
	const struct option_word *word;
	unsigned numbers = 0;
	struct option_item part;

	while (take_option_item(&text, &part))
		if ((word = find_word(style_words, part.text)))
			graph->style = word->meaning;
		else if ((word = find_word(order_words, part.text)))
			graph->order = word->meaning;
		else if ((word = find_word(key_words, part.text)))
			graph->key = word->meaning;
		else if ((word = find_word(value_words, part.text)))
			graph->value = word->meaning;
		else if (numbers++
				 ? !parse_number(part.text, 0, UINT32_MAX, &graph->print_limit, err)
				 : !parse_threshold(graph, part.text, err))
			return false;
	return true;
}

bool report_widths_parse(struct report_options *options, const char *text, struct reel_error *err)
{
	struct option_item part;
	uint64_t width;

	for (size_t i = 0; i < COLUMN_COUNT && take_option_item(&text, &part); i++) {
		if (!parse_number(part.text, 0, 4096, &width, err))
			return false;
		options->widths[i] = width;
	}
	return true;
}

void report_options_free(struct report_options *options)
{
	intern_free(&options->labels.strings);
}

void report_choose_columns(const struct report_options *options, bool with_children,
			   struct columns *shown, struct columns *order)
{
	const struct columns *sort = &options->sort;

	*shown = options->fields;
	*order = (struct columns){ 0 };
	if (!options->fields.count) {
		if (with_children)
			columns_add(shown, COLUMN_CHILDREN);
		columns_add(shown, COLUMN_OVERHEAD);
		sort = sort->count ? sort : &default_keys;
		/* A count or a time that leads the keys is what the rows should be sorted by. */
		if (sort->items[0] == COLUMN_TIME || sort->items[0] == COLUMN_TOD)
			columns_add(order, sort->items[0]);
		if (sort->items[0] >= COLUMN_FIRST_KEY)
			add_all(order, shown);
	}
	if (options->show_samples)
		columns_add(shown, COLUMN_SAMPLES);
	if (options->show_period)
		columns_add(shown, COLUMN_PERIOD);
	for (enum column column = COLUMN_WAITS; options->show_waits && column <= COLUMN_LONGEST;
	     column++)
		columns_add(shown, column);
	add_all(shown, sort);
	add_all(order, sort);
	add_all(order, shown);
}
