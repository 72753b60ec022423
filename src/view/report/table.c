#include "view/report/table.h"

#include <inttypes.h>

enum { COUNT_WIDTH = 12, PERCENT_WIDTH = 8, ID_WIDTH = 7 };
/* A longer name runs over its column, so that one C++ template does not widen every row. */
enum { MAX_MEASURED_WIDTH = 72 };

const char *table_title(const struct report_table *table, enum column column)
{
	static const char *const titles[COLUMN_COUNT] = {
		[COLUMN_CHILDREN] = "Children",
		[COLUMN_OVERHEAD] = "Overhead",
		[COLUMN_SAMPLES] = "Samples",
		[COLUMN_PERIOD] = "Period",
		[COLUMN_WAITS] = "Waits",
		[COLUMN_MEDIAN] = "Median ms",
		[COLUMN_P99] = "p99 ms",
		[COLUMN_LONGEST] = "Longest ms",
		[COLUMN_COMM] = "Command",
		[COLUMN_PID] = "    Pid:Command",
		[COLUMN_TID] = "    Tid:Command",
		[COLUMN_TGID] = "   Tgid:Command",
		[COLUMN_CPU] = "CPU",
		[COLUMN_DSO] = "Shared Object",
		[COLUMN_SYMBOL] = "Symbol",
		[COLUMN_SYMOFF] = "Symbol Offset",
		[COLUMN_SRCLINE] = "Source:Line",
		[COLUMN_SRCFILE] = "Source File",
		[COLUMN_TRACE] = "Trace output",
		[COLUMN_TIME] = "Time",
		[COLUMN_TOD] = "Time",
	};

	if (column >= COLUMN_FIRST_LABEL)
		return table->cells->titles[column - COLUMN_FIRST_LABEL];
	return column == COLUMN_OVERHEAD && table->query->options.with_children ? "Self"
										: titles[column];
}

/* A row's value in a column: a string, a number, or both. */
struct table_cell {
	const char *text;
	uint64_t amount;
	int64_t id;
};

static struct table_cell cell_of(const struct report_table *table, const struct query_row *row,
				 enum column column)
{
	const struct group_cells *group = &table->cells->by_group.items[row->group];
	const struct site *site = site_at(&table->query->sites, row->site);

	if (column >= COLUMN_FIRST_LABEL)
		return (struct table_cell){ .text = group->labels[column - COLUMN_FIRST_LABEL] };
	switch (column) {
	case COLUMN_CHILDREN:
		return (struct table_cell){ .amount = row->total.weight };
	case COLUMN_SAMPLES:
		return (struct table_cell){ .amount = row->self.samples };
	case COLUMN_WAITS:
		return (struct table_cell){ .amount = wait_summary_of(table->waits, row).count };
	case COLUMN_MEDIAN:
		return (struct table_cell){ .amount = wait_summary_of(table->waits, row).median };
	case COLUMN_P99:
		return (struct table_cell){ .amount = wait_summary_of(table->waits, row).p99 };
	case COLUMN_LONGEST:
		return (struct table_cell){ .amount = wait_summary_of(table->waits, row).longest };
	case COLUMN_COMM:
		return (struct table_cell){ .text = group->comm };
	case COLUMN_PID:
	case COLUMN_TID:
		return (struct table_cell){ .text = group->thread_name, .id = group->tid };
	case COLUMN_TGID:
		return (struct table_cell){ .text = group->process_name, .id = group->pid };
	case COLUMN_CPU:
		return (struct table_cell){ .id = group->cpu };
	case COLUMN_DSO:
		return (struct table_cell){ .text = site->dso };
	case COLUMN_SYMBOL:
		return (struct table_cell){ .text = site->symbol };
	case COLUMN_SYMOFF:
		return (struct table_cell){ .text = site->symoff };
	case COLUMN_SRCLINE:
		return (struct table_cell){ .text = site->srcline };
	case COLUMN_SRCFILE:
		return (struct table_cell){ .text = site->srcfile };
	case COLUMN_TRACE:
		return (struct table_cell){ .text = group->trace };
	case COLUMN_TIME:
	case COLUMN_TOD:
		return (struct table_cell){ .text = group->time_text ?: "[none]",
					    .id = group->time };
	default:
		return (struct table_cell){ .amount = row->self.weight };
	}
}

/* How many cells a column has in each row: an amount has one for each event. */
static size_t cell_count(const struct report_table *table, enum column column)
{
	return table->events && column < COLUMN_FIRST_KEY ? table->events->events.count : 1;
}

static struct table_cell nth_cell(const struct report_table *table, const struct query_row *row,
				  enum column column, size_t nth)
{
	if (table->events && column < COLUMN_FIRST_KEY)
		row = event_columns_row(table->events, row, nth);
	return row ? cell_of(table, row, column) : (struct table_cell){ 0 };
}

static double percent_of(const struct report_table *table, uint64_t weight, size_t nth)
{
	uint64_t total =
		table->events ? table->events->total_weights.items[nth] : table->total_weight;

	return total ? 100.0 * weight / total : 0;
}

double table_share(const struct report_table *table, const struct query_row *row)
{
	double share = 0;

	for (size_t nth = 0; nth < cell_count(table, COLUMN_CHILDREN); nth++) {
		double own =
			percent_of(table, nth_cell(table, row, COLUMN_CHILDREN, nth).amount, nth);

		share = MAX(share, own);
	}
	return share;
}

static int compare_cells(struct table_cell x, struct table_cell y)
{
	return COMPARE(y.amount, x.amount)
		       ?: COMPARE(x.id, y.id) ?: x.text == y.text || !x.text || !y.text ? 0 : strcmp(x.text, y.text);
}

int table_compare_keys(const struct report_table *table, const struct query_row *row,
		       const struct report_table *other_table, const struct query_row *other,
		       unsigned count)
{
	int order = 0;

	for (const enum column *key = table->order.items;
	     !order && key < table->order.items + count; key++)
		order = compare_cells(cell_of(table, row, *key), cell_of(other_table, other, *key));
	return order;
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct report_table *table = context;
	const struct query_row *a = first, *b = second;

	for (unsigned i = 0; i < table->order.count; i++) {
		enum column column = table->order.items[i];
		int order = 0;

		for (size_t nth = 0; !order && nth < cell_count(table, column); nth++)
			order = compare_cells(nth_cell(table, a, column, nth),
					      nth_cell(table, b, column, nth));
		if (!order && column == COLUMN_CHILDREN)
			order = COMPARE(b->longest_chain, a->longest_chain) * table->tie_direction;
		if (order)
			return order;
	}
	return COMPARE(a->group, b->group) ?: COMPARE(a->site, b->site);
}

/* qsort sorts large items through pointers, so beyond the cache each comparison misses it. A merge
 * of the rows themselves reads them in order. `scratch` has room for half of them. */
static void merge_sort(const struct report_table *table, struct query_row *rows, size_t count,
		       struct query_row *scratch)
{
	size_t half = count / 2;

	if (!half)
		return;
	merge_sort(table, rows, half, scratch);
	merge_sort(table, rows + half, count - half, scratch);
	const struct query_row *left = memcpy(scratch, rows, half * sizeof *rows);
	const struct query_row *right = rows + half, *end = rows + count;

	while (left < scratch + half)
		*rows++ = right < end && compare_rows(right, left, (void *)table) < 0 ? *right++
										      : *left++;
}

void table_sort(const struct report_table *table, struct query_row *rows, size_t count)
{
	SCOPED_FREE struct query_row *scratch = reallocarray(NULL, count / 2 + 1, sizeof *rows);

	if (scratch)
		merge_sort(table, rows, count, scratch);
	else if (count)
		qsort_r(rows, count, sizeof *rows, compare_rows, (void *)table);
}

static bool has_id_and_text(enum column column)
{
	return column == COLUMN_PID || column == COLUMN_TID || column == COLUMN_TGID;
}

/* In characters, so that names in other scripts line up. */
static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

void table_measure(struct report_table *table, const struct query_row *rows, size_t count)
{
	for (unsigned i = 0; i < table->shown.count; i++) {
		enum column column = table->shown.items[i];
		size_t width = column <= COLUMN_OVERHEAD   ? PERCENT_WIDTH
			       : column < COLUMN_FIRST_KEY ? COUNT_WIDTH
							   : strlen(table_title(table, column));

		for (const struct query_row *row = rows; row && row < rows + count; row++) {
			const char *text = cell_of(table, row, column).text;
			size_t own =
				text ? width_of(text) + has_id_and_text(column) * (ID_WIDTH + 1)
				     : 0;

			width = own > MAX_MEASURED_WIDTH ? width : MAX(width, own);
		}
		table->widths[column] = table->fixed_widths[i] ?: width;
	}
}

static void put_between(struct buffer *out, const struct report_table *table, size_t index)
{
	put_text(out, !index ? "" : table->separator ?: "  ");
}

/* The width of all of a column's cells. */
static int span_of(const struct report_table *table, enum column column)
{
	return (table->widths[column] + 2) * cell_count(table, column) - 2;
}

void put_table_titles(struct buffer *out, const struct report_table *table)
{
	for (unsigned i = 0; i < table->shown.count; i++) {
		enum column column = table->shown.items[i];
		const char *title = table_title(table, column);
		int width = span_of(table, column);

		for (size_t nth = 0; table->separator && nth < cell_count(table, column); nth++) {
			put_between(out, table, i + nth);
			put_text(out, title + strspn(title, " "));
		}
		if (table->separator)
			continue;
		put_between(out, table, i);
		put_format(out, "%*.*s", column < COLUMN_FIRST_KEY ? width : -width,
			   table->fixed_widths[i] ? width : -1, title);
	}
}

void put_table_head(struct buffer *out, const struct report_table *table)
{
	put_text(out, "# ");
	put_table_titles(out, table);
	put_u8(out, '\n');
	if (table->separator)
		return;
	put_text(out, "# ");
	for (unsigned i = 0; i < table->shown.count; i++) {
		put_between(out, table, i);
		put_repeated(out, '.', span_of(table, table->shown.items[i]));
	}
	put_text(out, "\n#\n");
}

/* As in perf, a separator within a name becomes a dot. */
static void put_separated_text(struct buffer *out, const char *text, const char *separator)
{
	for (const char *at; *separator && (at = strstr(text, separator));
	     text = at + strlen(separator)) {
		put_bytes(out, text, at - text);
		put_u8(out, '.');
	}
	put_text(out, text);
}

static void put_clipped(struct buffer *out, const char *text, int width)
{
	size_t size = 0;

	while (text[size] && ((text[size] & 0xc0) == 0x80 || width-- > 0))
		size++;
	put_bytes(out, text, size);
}

static void put_cell(struct buffer *out, const struct report_table *table, unsigned index,
		     struct table_cell cell, size_t nth)
{
	enum column column = table->shown.items[index];
	int width = table->separator ? 0 : table->widths[column];

	if (column <= COLUMN_OVERHEAD) {
		put_format(out, "%*.2f%%", width ? width - 1 : 0,
			   percent_of(table, cell.amount, nth));
	} else if (column >= COLUMN_MEDIAN && column <= COLUMN_LONGEST) {
		put_format(out, "%*.3f", width, cell.amount / 1e6);
	} else if (column < COLUMN_FIRST_KEY) {
		put_format(out, "%*" PRIu64, width, cell.amount);
	} else if (column == COLUMN_CPU) {
		put_format(out, "%03" PRId64 "%*s", cell.id, MAX(width - 3, 0), "");
	} else if (has_id_and_text(column)) {
		put_format(out, "%*" PRId64 ":", width ? ID_WIDTH : 0, cell.id);
		width -= ID_WIDTH + 1;
	}
	if (!cell.text)
		return;
	if (table->fixed_widths[index] && !table->separator)
		put_clipped(out, cell.text, width);
	else
		put_separated_text(out, cell.text, table->separator ?: "");
	if (!table->separator && index + 1 < table->shown.count)
		put_repeated(out, ' ', MAX(width - (int)width_of(cell.text), 0));
}

void put_table_cells(struct buffer *out, const struct report_table *table,
		     const struct query_row *row)
{
	for (unsigned i = 0; i < table->shown.count; i++)
		for (size_t nth = 0; nth < cell_count(table, table->shown.items[i]); nth++) {
			put_between(out, table, i + nth);
			put_cell(out, table, i, nth_cell(table, row, table->shown.items[i], nth),
				 nth);
		}
}

void put_table_row(struct buffer *out, const struct report_table *table,
		   const struct query_row *row)
{
	put_text(out, table->separator ? "" : "  ");
	put_table_cells(out, table, row);
	put_u8(out, '\n');
}
