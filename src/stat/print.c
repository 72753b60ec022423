#include "stat/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "stat/metrics.h"

enum { COUNT_WIDTH = 18, NAME_WIDTH = 32, METRIC_WIDTH = 36, INTERVALS_PER_HEADING = 25 };

static const struct aggr_layout {
	const char *json_key, *heading;
	int width; /* negative to align left */
	bool shows_counters;
} layouts[] = {
	[AGGR_GLOBAL] = { NULL, "" },
	[AGGR_CPU] = { "cpu", "CPU        ", -10 },
	[AGGR_CORE] = { "core", "core            cpus ", -16, true },
	[AGGR_DIE] = { "die", "die         cpus ", -12, true },
	[AGGR_SOCKET] = { "socket", "socket cpus ", -7, true },
	[AGGR_THREAD] = { "thread", "                comm-pid ", 24 },
};

/* One event on one aggregate. */
struct stat_line {
	const struct stat_style *style;
	const struct aggr_layout *layout;
	const char *time; /* of an interval, or NULL */
	const char *aggregate;
	const struct planned_event *event;
	const struct stat_cell *cell;
	const char *no_count; /* why there is none, or NULL */
	double count;
	int decimals;
	const char *unit;
	uint64_t runtime;
	double running_percent;
	struct metric metric;
};

static void pad_to(struct buffer *out, size_t end)
{
	put_repeated(out, ' ', end - MIN(end, out->size));
}

static void put_aggregate(struct buffer *out, const struct stat_line *line)
{
	put_text(out, line->layout == &layouts[AGGR_CPU] ? "CPU" : "");
	put_name(out, line->aggregate);
}

static void put_grouped_count(struct buffer *out, const struct stat_line *line)
{
	const char *thousands = line->style->thousands;
	char digits[48];

	snprintf(digits, sizeof digits, "%.*f", line->decimals, line->count);
	size_t whole = strcspn(digits, ".");

	pad_to(out, out->size + COUNT_WIDTH -
			    MIN(COUNT_WIDTH, strlen(digits) + (*thousands ? (whole - 1) / 3 : 0)));
	for (size_t i = 0; digits[i]; i++) {
		put_text(out, i && i < whole && (whole - i) % 3 == 0 ? thousands : "");
		put_u8(out, digits[i]);
	}
}

static void put_text_line(struct buffer *out, const struct stat_line *line)
{
	const struct metric *metric = &line->metric;
	SCOPED_BUFFER aggregate = { 0 };

	if (line->time)
		put_format(out, "%16s ", line->time);
	put_aggregate(&aggregate, line);
	if (line->layout->json_key)
		put_format(out, "%*s", line->layout->width, buffer_string(&aggregate));
	if (line->layout->shows_counters)
		put_format(out, "%4u", line->cell->counters);
	put_text(out, line->layout->json_key ? " " : "");
	if (line->no_count)
		put_format(out, "%*s", COUNT_WIDTH, line->no_count);
	else
		put_grouped_count(out, line);
	put_format(out, " %-4s ", line->unit);
	size_t start = out->size;

	put_name(out, line->event->spec.name);
	pad_to(out, start + NAME_WIDTH);
	if (line->event->cgroup_name) {
		put_u8(out, ' ');
		put_name(out, line->event->cgroup_name);
	}
	start = out->size;
	if (metric->unit)
		put_format(out, " # %*.*f%s %s", 5 + metric->decimals, metric->decimals,
			   metric->value,
			   metric->is_percentage   ? "%"
			   : metric->decimals == 2 ? " "
						   : "",
			   metric->unit);
	pad_to(out, start + METRIC_WIDTH);
	if (mean_noise(&line->cell->count))
		put_format(out, "  ( +-%6.2f%% )", mean_noise(&line->cell->count));
	if (line->cell->running != line->cell->enabled)
		put_format(out, "  (%.2f%%)", line->running_percent);
	while (!out->failed && out->data[out->size - 1] == ' ')
		out->size--;
	put_u8(out, '\n');
}

/* Appends the field and a separator, and empties the field. It is quoted if it has to be. */
static void put_csv_field(struct buffer *out, struct buffer *field, const char *separator)
{
	const char *text = buffer_string(field);
	const char *quote = strstr(text, separator) || strchr(text, '"') ? "\"" : "";

	put_text(out, quote);
	for (; *text; text++)
		put_repeated(out, *text, *text == '"' ? 2 : 1);
	put_format(out, "%s%s", quote, separator);
	out->failed |= field->failed;
	field->size = 0;
}

static void put_csv_line(struct buffer *out, const struct stat_line *line)
{
	const char *separator = line->style->separator;
	SCOPED_BUFFER field = { 0 };

	if (line->time)
		put_format(out, "%s%s", line->time, separator);
	if (line->layout->json_key) {
		put_aggregate(&field, line);
		put_csv_field(out, &field, separator);
	}
	if (line->layout->shows_counters)
		put_format(out, "%u%s", line->cell->counters, separator);
	if (line->no_count)
		put_text(out, line->no_count);
	else
		put_format(out, "%.*f", line->decimals, line->count);
	put_format(out, "%s%s%s", separator, line->unit, separator);
	put_name(&field, line->event->spec.name);
	put_csv_field(out, &field, separator);
	if (line->style->options->target.cgroups) {
		put_name(&field, line->event->cgroup_name ?: "");
		put_csv_field(out, &field, separator);
	}
	if (line->style->is_repeated)
		put_format(out, "%.2f%%%s", mean_noise(&line->cell->count), separator);
	put_format(out, "%" PRIu64 "%s%.2f%s", line->runtime, separator, line->running_percent,
		   separator);
	if (line->metric.unit)
		put_format(out, "%.*f", line->metric.decimals, line->metric.value);
	put_format(out, "%s%s\n", separator, line->metric.unit ?: "");
}

static void put_json_line(struct buffer *out, const struct stat_line *line)
{
	struct json json = { .out = out, .indent = 1 };

	json_begin_object(&json, JSON_INLINE);
	if (line->time)
		json_literal(json_key(&json, "interval"), line->time);
	if (line->layout->json_key)
		json_string(json_key(&json, line->layout->json_key), line->aggregate);
	if (line->layout->shows_counters) {
		/* perf 7 renamed the key. */
		json_uint(json_key(&json, "aggregate-number"), line->cell->counters);
		json_uint(json_key(&json, "counters"), line->cell->counters);
	}
	json_key(&json, "counter-value");
	if (line->no_count)
		json_string(&json, line->no_count);
	else
		put_format(json_value(&json), "\"%f\"", line->count);
	json_string(json_key(&json, "unit"), line->unit);
	json_string(json_key(&json, "event"), line->event->spec.name);
	if (line->style->options->target.cgroups)
		json_string(json_key(&json, "cgroup"), line->event->cgroup_name ?: "");
	if (line->style->is_repeated)
		put_format(json_value(json_key(&json, "variance")), "%.2f",
			   mean_noise(&line->cell->count));
	json_uint(json_key(&json, "event-runtime"), line->runtime);
	put_format(json_value(json_key(&json, "pcnt-running")), "%.2f", line->running_percent);
	if (line->metric.unit) {
		put_format(json_value(json_key(&json, "metric-value")), "%f", line->metric.value);
		json_string(json_key(&json, "metric-unit"), line->metric.unit);
	}
	json_end_object(&json);
	put_u8(out, '\n');
}

static void put_count(struct buffer *out, const struct stat_counts *counts, struct stat_line line,
		      size_t aggregate, size_t index)
{
	const struct stat_cell *cell = stat_cell_at(counts, aggregate, index);
	const struct stat_options *options = line.style->options;
	const struct event_spec *spec = &counts->plan->events.items[index].spec;
	double scale = is_clock_spec(spec) ? 1e-6 : spec->scale ?: 1;

	/* Most of a machine's threads are asleep. */
	if (!cell->counters || (options->aggr_mode == AGGR_THREAD && !cell->count.value &&
				target_kind_of(&options->target) == TARGET_CPUS))
		return;
	line.aggregate = counts->aggregates.items[aggregate].name;
	line.event = &counts->plan->events.items[index];
	line.cell = cell;
	line.no_count = cell->count.count      ? NULL
			: cell->is_unsupported ? "<not supported>"
					       : "<not counted>";
	line.count = cell->count.value * scale;
	line.decimals = scale == floor(scale) ? 0 : 2;
	line.unit = is_clock_spec(spec) ? "msec" : spec->unit ?: "";
	line.runtime = cell->running / counts->elapsed.count;
	line.running_percent = cell->enabled ? 100.0 * cell->running / cell->enabled : 100;
	line.metric = stat_metric(counts, aggregate, index);
	(line.style->is_json	 ? put_json_line
	 : line.style->separator ? put_csv_line
				 : put_text_line)(out, &line);
}

/* As in perf, CPUs and threads are listed under each event, and events under each core. */
static void put_counts(struct buffer *out, const struct stat_counts *counts,
		       const struct stat_style *style, const char *time)
{
	const struct stat_line line = { style, &layouts[style->options->aggr_mode], time };
	size_t events = counts->plan->events.count, aggregates = counts->aggregates.count;

	for (size_t i = 0; i < events * aggregates; i++)
		if (line.layout->shows_counters)
			put_count(out, counts, line, i / events, i % events);
		else
			put_count(out, counts, line, i % aggregates, i / aggregates);
}

static bool is_text(const struct stat_style *style)
{
	return !style->is_json && !style->separator;
}

void put_stat_interval(struct buffer *out, const struct stat_counts *counts,
		       const struct stat_style *style, unsigned number, uint64_t end_ns)
{
	char time[32];

	if (is_text(style) && number % INTERVALS_PER_HEADING == 0)
		put_format(out, "#           time %s            counts unit events\n",
			   layouts[style->options->aggr_mode].heading);
	snprintf(time, sizeof time, "%" PRIu64 ".%09" PRIu64, end_ns / NS_PER_SECOND,
		 end_ns % NS_PER_SECOND);
	put_counts(out, counts, style, time);
}

static void put_ids(struct buffer *out, const char *opening, const int_list *ids)
{
	put_text(out, opening);
	array_for (id, ids)
		put_format(out, "%s%d", id == ids->items ? "" : ",", *id);
}

static void put_target(struct buffer *out, const struct target_options *target)
{
	if (target->pids.count) {
		put_ids(out, "process id '", &target->pids);
	} else if (target->tids.count) {
		put_ids(out, "thread id '", &target->tids);
	} else if (target->user) {
		put_text(out, "user '");
		put_name(out, target->user);
	} else if (target->cpus.count) {
		put_ids(out, "'CPU(s) ", &target->cpus);
	} else if (target_kind_of(target) == TARGET_CPUS) {
		put_text(out, "'system wide");
	} else {
		for (char *const *word = target->command; *word; word++) {
			put_u8(out, word == target->command ? '\'' : ' ');
			put_name(out, *word);
		}
	}
	put_u8(out, '\'');
}

static void put_times(struct buffer *out, const struct stat_counts *counts)
{
	double elapsed = counts->elapsed.value / 1e9, noise = mean_noise(&counts->elapsed);

	if (counts->elapsed.count > 1) {
		double error = elapsed * noise / 100;
		int decimals = error > 0 ? fmin(fmax(2 - floor(log10(error)), 2), 9) : 9;

		put_format(out, "\n %17.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n",
			   decimals, elapsed, decimals, error, noise);
		return;
	}
	put_format(out, "\n %17.9f seconds time elapsed\n\n", elapsed);
	if (counts->user.count)
		put_format(out, " %17.9f seconds user\n %17.9f seconds sys\n\n\n",
			   counts->user.value / 1e9, counts->system.value / 1e9);
}

void put_stat_summary(struct buffer *out, const struct stat_counts *counts,
		      const struct stat_style *style)
{
	if (is_text(style)) {
		put_text(out, "\n Performance counter stats for ");
		put_target(out, &style->options->target);
		if (counts->elapsed.count > 1)
			put_format(out, " (%u runs)", counts->elapsed.count);
		put_text(out, ":\n\n");
	}
	put_counts(out, counts, style, NULL);
	if (is_text(style))
		put_times(out, counts);
}
