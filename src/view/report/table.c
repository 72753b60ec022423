#include "view/report/table.h"

#include <inttypes.h>

enum { COUNT_WIDTH = 12, PERCENT_WIDTH = 8, ID_WIDTH = 7 };

static const char *title_of(const struct report_table *table, enum column column)
{
	static const char *const titles[COLUMN_COUNT] = {
		[COLUMN_CHILDREN] = "Children",
		[COLUMN_OVERHEAD] = "Overhead",
		[COLUMN_SAMPLES] = "Samples",
		[COLUMN_PERIOD] = "Period",
		[COLUMN_COMM] = "Command",
		[COLUMN_PID] = "    Pid:Command",
		[COLUMN_TID] = "    Tid:Command",
		[COLUMN_TGID] = "   Tgid:Command",
		[COLUMN_CPU] = "CPU",
		[COLUMN_DSO] = "Shared Object",
		[COLUMN_SYMBOL] = "Symbol",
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

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct report_table *table = context;
	const struct query_row *a = first, *b = second;

	for (unsigned i = 0; i < table->order.count; i++) {
		enum column column = table->order.items[i];
		struct table_cell x = cell_of(table, a, column), y = cell_of(table, b, column);
		int order = COMPARE(y.amount, x.amount) ?: COMPARE(x.id, y.id);

		if (!order && x.text != y.text)
			order = strcmp(x.text, y.text);
		if (!order && column == COLUMN_CHILDREN)
			order = COMPARE(b->longest_chain, a->longest_chain) * table->tie_direction;
		if (order)
			return order;
	}
	return COMPARE(a->group, b->group) ?: COMPARE(a->site, b->site);
}

void table_sort(const struct report_table *table, struct query_row *rows, size_t count)
{
	if (count)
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
							   : strlen(title_of(table, column));

		for (const struct query_row *row = rows; row && row < rows + count; row++) {
			const char *text = cell_of(table, row, column).text;
			size_t own =
				text ? width_of(text) + has_id_and_text(column) * (ID_WIDTH + 1)
				     : 0;

			width = MAX(width, own);
		}
		table->widths[column] = width;
	}
}

static void put_between(struct buffer *out, const struct report_table *table, unsigned index,
			const char *start)
{
	put_text(out, !index ? start : table->separator ?: "  ");
}

void put_table_head(struct buffer *out, const struct report_table *table)
{
	for (unsigned i = 0; i < table->shown.count; i++) {
		enum column column = table->shown.items[i];
		const char *title = title_of(table, column);
		int width = table->widths[column];

		put_between(out, table, i, "# ");
		if (table->separator)
			put_text(out, title + strspn(title, " "));
		else
			put_format(out, "%*s", column < COLUMN_FIRST_KEY ? width : -width, title);
	}
	put_u8(out, '\n');
	if (table->separator)
		return;
	for (unsigned i = 0; i < table->shown.count; i++) {
		put_between(out, table, i, "# ");
		put_repeated(out, '.', table->widths[table->shown.items[i]]);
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

static void put_cell(struct buffer *out, const struct report_table *table, enum column column,
		     struct table_cell cell, bool is_last)
{
	int width = table->separator ? 0 : table->widths[column];

	if (column <= COLUMN_OVERHEAD) {
		put_format(out, "%*.2f%%", width ? width - 1 : 0,
			   table->total_weight ? 100.0 * cell.amount / table->total_weight : 0);
	} else if (column < COLUMN_FIRST_KEY) {
		put_format(out, "%*" PRIu64, width, cell.amount);
	} else if (column == COLUMN_CPU) {
		put_format(out, "%03" PRId64, cell.id);
	} else if (has_id_and_text(column)) {
		put_format(out, "%*" PRId64 ":", width ? ID_WIDTH : 0, cell.id);
		width -= ID_WIDTH + 1;
	}
	if (!cell.text)
		return;
	put_separated_text(out, cell.text, table->separator ?: "");
	if (!table->separator && !is_last)
		put_repeated(out, ' ', width - width_of(cell.text));
}

void put_table_row(struct buffer *out, const struct report_table *table,
		   const struct query_row *row)
{
	for (unsigned i = 0; i < table->shown.count; i++) {
		enum column column = table->shown.items[i];

		put_between(out, table, i, table->separator ? "" : "  ");
		put_cell(out, table, column, cell_of(table, row, column),
			 i + 1 == table->shown.count);
	}
	put_u8(out, '\n');
}
