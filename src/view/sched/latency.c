#include "view/sched/latency.h"

#include "view/sched/reader.h"

enum { TASK_WIDTH = 24, RULE_WIDTH = 138, TOTAL_RULE_WIDTH = 54 };

struct task_delays {
	enum { DELAY_UNSEEN, DELAY_ASLEEP, DELAY_RUNNABLE, DELAY_RUNNING } state;
	uint64_t since;

	const struct sched_task *task;
	uint64_t tasks; /* that share the row */
	uint64_t runtime, count, total, max, max_end;
};

struct latency {
	const struct latency_options *options;
	ARRAY(struct task_delays) by_task;
	bool measures_runs; /* the recording has no sched_stat_runtime */
	uint64_t unknown;
};

static void latency_free(struct latency *l)
{
	array_free(&l->by_task);
}

bool latency_parse_keys(struct latency_options *options, const char *text, struct reel_error *err)
{
	static const char *const names[] = {
		[LATENCY_AVG] = "avg",	       [LATENCY_MAX] = "max", [LATENCY_SWITCH] = "switch",
		[LATENCY_RUNTIME] = "runtime", [LATENCY_PID] = "pid",
	};

	options->key_count = 0;
	for (size_t size; (size = strcspn(text += strspn(text, ", "), ", ")); text += size) {
		enum latency_key key = 0;

		while (key < ARRAY_SIZE(names) &&
		       (strlen(names[key]) != size || memcmp(names[key], text, size) != 0))
			key++;
		if (key == ARRAY_SIZE(names))
			return fail(err, REEL_INVALID,
				    "'%.*s' is not avg, max, switch, runtime or pid", (int)size,
				    text);
		if (options->key_count < LATENCY_KEY_COUNT)
			options->keys[options->key_count++] = key;
	}
	return true;
}

static bool is_counted(const struct latency *l, const struct sched_event *event)
{
	return (!l->options->cpus.count || int_list_has(&l->options->cpus, event->cpu)) &&
	       time_ranges_contain(&l->options->times, event->time);
}

/* As in perf, a task that is first seen coming onto a CPU has had one delay, of no length. */
static void end_delay(struct latency *l, struct task_delays *delays, const struct sched_step *step)
{
	uint64_t now = step->event->time;
	uint64_t since = delays->state == DELAY_UNSEEN ? now : delays->since;
	bool has_waited = delays->state == DELAY_UNSEEN || delays->state == DELAY_RUNNABLE;

	delays->state = DELAY_RUNNING;
	delays->since = now;
	if (!has_waited || since > now || !is_counted(l, step->event))
		return;
	if (since < step->whole_since) {
		l->unknown++;
		return;
	}
	delays->count++;
	delays->total += now - since;
	if (now - since > delays->max) {
		delays->max = now - since;
		delays->max_end = now;
	}
}

static void end_run(const struct latency *l, struct task_delays *delays,
		    const struct sched_step *step)
{
	const struct sched_event *event = step->event;

	if (l->measures_runs && delays->state == DELAY_RUNNING && is_counted(l, event) &&
	    delays->since >= step->whole_since && delays->since < event->time)
		delays->runtime += event->time - delays->since;
	delays->state = task_state_letter(event->state) == 'R' ? DELAY_RUNNABLE : DELAY_ASLEEP;
	delays->since = event->time;
}

static void count_step(struct latency *l, const struct sched_step *step)
{
	const struct sched_event *event = step->event;

	assert(l->by_task.items || (!step->task && !step->other));
	if (event->action == SCHED_ACTION_SWITCH && step->task)
		end_run(l, &l->by_task.items[step->task->index], step);
	if (event->action == SCHED_ACTION_SWITCH && step->other && step->other->tid)
		end_delay(l, &l->by_task.items[step->other->index], step);
	if (!step->task)
		return;
	struct task_delays *delays = &l->by_task.items[step->task->index];

	if (event->action == SCHED_ACTION_RUNTIME) {
		delays->runtime += is_counted(l, event) ? event->runtime : 0;
		delays->state = delays->state ?: DELAY_RUNNING;
	}
	/* After a loss, a task that seems runnable may have run and slept since. */
	if (event->action == SCHED_ACTION_WAKEUP &&
	    (delays->state <= DELAY_ASLEEP || delays->since < step->whole_since)) {
		delays->state = DELAY_RUNNABLE;
		delays->since = event->time;
	}
}

static int compare_comms(const void *left, const void *right)
{
	const struct task_delays *a = left, *b = right;

	return strcmp(a->task->comm, b->task->comm) ?: COMPARE(a->task->index, b->task->index);
}

static void merge_delays(struct task_delays *into, const struct task_delays *from)
{
	into->tasks++;
	into->runtime += from->runtime;
	into->count += from->count;
	into->total += from->total;
	if (from->max > into->max) {
		into->max = from->max;
		into->max_end = from->max_end;
	}
}

/* Leaves one entry for each row, sorted by name. */
static void make_rows(struct latency *l, const sched_task_list *tasks)
{
	struct task_delays *rows = l->by_task.items;
	size_t seen = 0, merged = 0;

	for (size_t i = 0; i < l->by_task.count; i++) {
		rows[i].task = tasks->items[i];
		rows[i].tasks = 1;
		if (rows[i].state && rows[i].task->tid)
			rows[seen++] = rows[i];
	}
	l->by_task.count = seen;
	array_sort(&l->by_task, compare_comms);
	for (size_t i = 0; i < seen; i++)
		if (merged && !l->options->by_tid &&
		    strcmp(rows[merged - 1].task->comm, rows[i].task->comm) == 0)
			merge_delays(&rows[merged - 1], &rows[i]);
		else
			rows[merged++] = rows[i];
	l->by_task.count = merged;
}

static uint64_t key_of(const struct task_delays *row, enum latency_key key)
{
	const uint64_t values[] = {
		[LATENCY_AVG] = row->count ? row->total / row->count : 0,
		[LATENCY_MAX] = row->max,
		[LATENCY_SWITCH] = row->count,
		[LATENCY_RUNTIME] = row->runtime,
		[LATENCY_PID] = row->task->tid,
	};

	return values[key];
}

static int compare_delays(const void *left, const void *right, void *context)
{
	const struct latency_options *options = context;

	for (size_t i = 0; i < options->key_count + LATENCY_KEY_COUNT; i++) {
		enum latency_key key =
			i < options->key_count ? options->keys[i] : i - options->key_count;
		int order = COMPARE(key_of(right, key), key_of(left, key));

		if (order)
			return order;
	}
	return compare_comms(left, right);
}

static void put_scaled_time(struct buffer *b, uint64_t ns, int width)
{
	if (ns < 1000)
		put_format(b, " %*" PRIu64 " ns |", width, ns);
	else if (ns < NS_PER_MS)
		put_format(b, " %*.3f us |", width, ns / 1e3);
	else if (ns < NS_PER_SECOND)
		put_format(b, " %*.3f ms |", width, ns / 1e6);
	else
		put_format(b, " %*.3f s  |", width, ns / 1e9);
}

static void put_moment(struct buffer *b, uint64_t time)
{
	put_format(b, " %12" PRIu64 ".%06" PRIu64 " s |", time / NS_PER_SECOND,
		   time % NS_PER_SECOND / 1000);
}

static void put_rule(struct buffer *b, size_t width)
{
	put_u8(b, ' ');
	put_repeated(b, '-', width);
	put_u8(b, '\n');
}

static void put_delays(struct buffer *b, const struct task_delays *row)
{
	put_text(b, "  ");
	size_t end = b->size + TASK_WIDTH;

	put_name(b, row->task->comm);
	if (row->tasks > 1)
		put_format(b, ":(%" PRIu64 ")", row->tasks);
	else
		put_format(b, ":%d", row->task->tid);
	put_repeated(b, ' ', end - MIN(end, b->size));
	put_u8(b, '|');
	put_scaled_time(b, row->runtime, 11);
	put_format(b, "%9" PRIu64 " |", row->count);
	put_scaled_time(b, key_of(row, LATENCY_AVG), 12);
	put_scaled_time(b, row->max, 12);
	put_moment(b, row->max_end - row->max);
	put_moment(b, row->max_end);
	put_u8(b, '\n');
}

static void put_latency_table(struct buffer *b, const struct latency *l)
{
	struct task_delays total = { 0 };

	put_u8(b, '\n');
	put_rule(b, RULE_WIDTH);
	put_format(b, "  %-*s|%-16s|%-10s|%-17s|%-17s|%-23s|%-23s|\n", TASK_WIDTH, "Task",
		   "    Runtime", "  Count", "    Avg delay", "    Max delay",
		   "      Max delay start", "     Max delay end");
	put_rule(b, RULE_WIDTH);
	array_for (row, &l->by_task)
		if (row->count) {
			put_delays(b, row);
			merge_delays(&total, row);
		}
	put_rule(b, RULE_WIDTH);
	put_format(b, "  %-*s|", TASK_WIDTH, "TOTAL:");
	put_scaled_time(b, total.runtime, 11);
	put_format(b, "%9" PRIu64 " |\n", total.count);
	put_rule(b, TOTAL_RULE_WIDTH);
}

static void put_doubts(struct buffer *b, const struct sched_totals *t)
{
	if (t->lost)
		put_format(b,
			   "  INFO: %.3f%% lost events (%" PRIu64 " out of %" PRIu64 ", in %" PRIu64
			   " chunks)\n",
			   100.0 * t->lost / (t->lost + t->events), t->lost, t->lost + t->events,
			   t->lost_chunks);
	if (t->missed_switches)
		put_format(
			b, "  INFO: %.3f%% context switch bugs (%" PRIu64 " out of %" PRIu64 ")\n",
			100.0 * t->missed_switches / t->switches, t->missed_switches, t->switches);
	put_u8(b, '\n');
}

bool latency_write(struct analysis *analysis, const struct latency_options *options,
		   struct output_file *out, struct reel_error *err)
{
	SCOPED(sched_reader_cleanup)
	struct sched_reader *reader = sched_reader_open(analysis, 0, err);
	SCOPED(latency_free) struct latency l = { .options = options };
	SCOPED_BUFFER text = { 0 };

	if (!reader)
		return false;
	const sched_task_list *tasks = sched_reader_tasks(reader);
	const struct sched_decoder *decoder = sched_reader_decoder(reader);

	for (struct sched_step step; sched_reader_next(reader, &step);) {
		if (!array_extend(&l.by_task, tasks->count))
			return fail_no_memory(err);
		l.measures_runs = !decoder->has_runtimes;
		count_step(&l, &step);
	}
	if (!sched_reader_finish(reader, err))
		return false;
	make_rows(&l, tasks);
	if (l.by_task.count)
		qsort_r(l.by_task.items, l.by_task.count, sizeof *l.by_task.items, compare_delays,
			(void *)options);
	put_latency_table(&text, &l);
	put_doubts(&text, sched_reader_totals(reader));
	if (!output_file_flush(out, &text, err))
		return false;
	sched_note_unknown_waits(analysis, l.unknown);
	return true;
}
