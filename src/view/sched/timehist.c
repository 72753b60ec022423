#include "view/sched/timehist.h"

#include "view/sched/runs.h"

enum { FLUSH_SIZE = 256 * KIB, TIME_WIDTH = 15, PRIO_WIDTH = 8, FIGURES_WIDTH = 34 };

struct timehist {
	const struct timehist_options *options;
	struct sched_reader *reader;
	struct time_range window;
	task_runs_list runs;
	ARRAY(uint64_t) last_switch; /* by CPU; 0 if unknown */
	uint64_t first_time, last_time, unknown;
	size_t visual_cpus;
	struct buffer text;
};

/* One line's figures. */
struct run_times {
	uint64_t wait, delay, run, pre_migration;
};

static void timehist_free(struct timehist *h)
{
	sched_reader_cleanup(&h->reader);
	array_free(&h->runs);
	array_free(&h->last_switch);
	buffer_free(&h->text);
}

static void put_history_heading(struct timehist *h)
{
	const struct timehist_options *o = h->options;
	struct buffer *b = &h->text;
	int visual = o->cpu_visual ? h->visual_cpus + 2 : 0, prio = o->prio ? PRIO_WIDTH + 2 : 0;

	put_format(b, "%*s %6s %s", TIME_WIDTH, "time", "cpu", visual ? " " : "");
	for (size_t cpu = 0; visual && cpu < h->visual_cpus; cpu++)
		put_format(b, "%zx%s", cpu % 16, cpu + 1 < h->visual_cpus ? "" : " ");
	put_format(b, " %-*s  %-*swait time  sch delay   run time%s%s\n", TASK_LABEL_WIDTH,
		   "task name", prio, prio ? "prio" : "", o->pre_migrations ? "  pre-mig time" : "",
		   o->state ? "  state" : "");
	put_format(b, "%*s%-*s%11s%11s%11s%s\n", TIME_WIDTH + 9 + visual, "",
		   TASK_LABEL_WIDTH + prio, "[tid/pid]", "(msec)", "(msec)", "(msec)",
		   o->pre_migrations ? "     (msec)" : "");
	const size_t rules[] = {
		visual ? visual - 2 : 0, TASK_LABEL_WIDTH, o->prio * PRIO_WIDTH, 9, 9, 9,
		o->pre_migrations * 9,	 o->state * 5
	};

	put_text(b, "--------------- ------");
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		put_repeated(b, ' ', rules[i] ? 2 : 0);
		put_repeated(b, '-', rules[i]);
	}
	put_u8(b, '\n');
}

/* Fills what has been put since `start` with spaces. */
static void pad_from(struct buffer *b, size_t start, size_t width)
{
	if (b->size < start + width)
		put_repeated(b, ' ', start + width - b->size);
}

static void put_task_label(struct timehist *h, const struct sched_task *task)
{
	struct task_runs *runs = &h->runs.items[task->index];

	if (unlikely(runs->renames != task->renames))
		label_task(runs, task, &h->text);
	put_bytes(&h->text, runs->label, runs->label_size);
}

static void put_seconds(struct buffer *b, uint64_t time)
{
	uint8_t digits[2 * DIGITS_ROOM], *end = write_decimal(digits, time / NS_PER_SECOND);

	*end = '.';
	end = write_decimal_digits(end + 1, time % NS_PER_SECOND / 1000, 6);
	put_repeated(b, ' ', TIME_WIDTH - MIN(end - digits, TIME_WIDTH));
	put_bytes(b, digits, end - digits);
}

/* The time, the CPU with its mark, and the task. */
static void begin_line(struct timehist *h, uint64_t time, uint32_t cpu, char mark,
		       const struct sched_task *task)
{
	struct buffer *b = &h->text;
	uint8_t digits[DIGITS_ROOM];

	put_seconds(b, time);
	put_text(b, " [");
	put_bytes(b, digits, write_decimal_digits(digits, cpu % 100000, 4 + (cpu > 9999)) - digits);
	put_text(b, "]  ");
	for (size_t i = 0; h->options->cpu_visual && i < h->visual_cpus + 2; i++)
		put_u8(b, i == cpu && i < h->visual_cpus ? mark : ' ');
	size_t start = b->size;

	if (mark == 'i')
		put_text(b, "<idle>");
	else
		put_task_label(h, task);
	pad_from(b, start, TASK_LABEL_WIDTH);
	put_u8(b, ' ');
}

static void put_next_task(struct timehist *h, const struct sched_step *step)
{
	struct buffer *b = &h->text;
	size_t start = b->size;

	if (h->options->next && step->other) {
		put_text(b, " next: ");
		put_name(b, step->event->other.comm);
		put_format(b, "[%d]", step->other->tid);
	}
	pad_from(b, start, TASK_LABEL_WIDTH + (h->options->next ? 1 : 2));
}

static void put_switch_line(struct timehist *h, const struct sched_step *step, uint64_t time,
			    const struct run_times *times)
{
	const struct timehist_options *o = h->options;
	const struct sched_event *event = step->event;
	struct buffer *b = &h->text;
	bool is_idle = !step->task->tid;

	begin_line(h, time, event->cpu, is_idle ? 'i' : 's', step->task);
	if (o->prio)
		put_format(b, " %-*d ", PRIO_WIDTH, event->task.prio);
	put_milliseconds(b, times->wait, 6);
	put_milliseconds(b, times->delay, 6);
	put_milliseconds(b, times->run, 6);
	if (o->pre_migrations)
		put_milliseconds(b, times->pre_migration, 6);
	if (o->state)
		put_format(b, " %5c ", is_idle ? 'I' : task_state_letter(event->state));
	if (o->next || o->wakeups)
		put_next_task(h, step);
	if (step->stack && !is_idle) {
		put_text(b, "   ");
		put_text(b, step->stack);
	}
	put_u8(b, '\n');
}

static bool takes_task(const struct timehist_options *o, const struct sched_task *task)
{
	return (!o->pids.count || int_list_has(&o->pids, task->pid < 0 ? task->tid : task->pid)) &&
	       (!o->tids.count || int_list_has(&o->tids, task->tid));
}

static bool shows_cpu(const struct timehist_options *o, int32_t cpu)
{
	return !o->cpus.count || int_list_has(&o->cpus, cpu);
}

static bool is_in_window(const struct timehist *h, uint64_t time)
{
	return time >= h->window.first && time <= h->window.last;
}

/* A wakeup or a migration. */
static void put_nudge_line(struct timehist *h, const struct sched_step *step)
{
	const struct timehist_options *o = h->options;
	const struct sched_event *event = step->event;
	bool is_wakeup = event->action == SCHED_ACTION_WAKEUP;

	if (o->summary_only || !step->other || !is_in_window(h, event->time) ||
	    !shows_cpu(o, event->cpu) ||
	    (!takes_task(o, step->task) && !takes_task(o, step->other)))
		return;
	begin_line(h, event->time, event->cpu, is_wakeup ? ' ' : 'm', step->other);
	put_repeated(&h->text, ' ', FIGURES_WIDTH);
	put_text(&h->text, is_wakeup ? "awakened: " : "migrated: ");
	put_task_label(h, step->task);
	if (!is_wakeup)
		put_format(&h->text, " cpu %d => %d", event->orig_cpu, event->target_cpu);
	put_u8(&h->text, '\n');
}

/* The time from `since` to `until`, or 0 if it is not known. */
static uint64_t interval(uint64_t since, uint64_t until, const struct sched_step *step)
{
	return since && since >= step->whole_since && since < until ? until - since : 0;
}

static struct run_times measure_run(struct timehist *h, const struct sched_step *step,
				    uint64_t start, uint64_t end)
{
	struct task_runs *runs = &h->runs.items[step->task->index];
	struct run_times times = {
		.run = interval(start ? MAX(start, h->window.first) : 0, end, step),
		.wait = interval(runs->left_at, start, step),
		.delay = interval(runs->ready_at, start, step),
	};

	if (times.delay && runs->migrated_at < start)
		times.pre_migration = interval(runs->ready_at, runs->migrated_at, step);
	h->unknown += step->task->tid && runs->left_at && runs->left_at < step->whole_since;
	runs->min = runs->count++ ? MIN(runs->min, times.run) : times.run;
	runs->max = MAX(runs->max, times.run);
	runs->total += times.run;
	runs->squares += (double)times.run * times.run;
	runs->delay += times.delay;
	*(runs->state == 'R'   ? &runs->preempted
	  : runs->state == 'D' ? &runs->iowait
			       : &runs->sleep) += times.wait;
	return times;
}

static void end_task_run(struct timehist *h, const struct sched_step *step, uint64_t start)
{
	const struct timehist_options *o = h->options;
	const struct sched_event *event = step->event;
	struct task_runs *runs = &h->runs.items[step->task->index];
	/* A run that crosses an end of the window counts as far as it lies within. */
	uint64_t end = MIN(event->time, h->window.last);

	if (event->time >= h->window.first && (start ?: event->time) <= h->window.last &&
	    takes_task(o, step->task) && shows_cpu(o, event->cpu)) {
		struct run_times times = measure_run(h, step, start, end);

		if (!o->summary_only)
			put_switch_line(h, step, end, &times);
	}
	runs->state = task_state_letter(event->state);
	runs->cpu = event->cpu;
	runs->left_at = event->time;
	runs->ready_at = runs->state == 'R' ? event->time : 0;
	runs->migrated_at = 0;
}

static void follow_switch(struct timehist *h, const struct sched_step *step)
{
	uint64_t *last = &h->last_switch.items[step->event->cpu], now = step->event->time;

	if (step->task)
		end_task_run(h, step, *last);
	*last = now;
	if (is_in_window(h, now)) {
		h->first_time = h->first_time ?: now;
		h->last_time = now;
	}
}

static void follow_step(struct timehist *h, const struct sched_step *step)
{
	const struct sched_event *event = step->event;
	struct task_runs *runs = step->task ? &h->runs.items[step->task->index] : NULL;

	if (event->action == SCHED_ACTION_SWITCH) {
		follow_switch(h, step);
	} else if (event->action == SCHED_ACTION_LOST && is_in_window(h, event->time)) {
		put_seconds(&h->text, event->time);
		put_format(&h->text, " lost %" PRIu64 " events on cpu %d\n", event->lost,
			   event->cpu);
	} else if (event->action == SCHED_ACTION_WAKEUP && runs) {
		if (runs->ready_at <= step->whole_since)
			runs->ready_at = event->time;
		if (h->options->wakeups)
			put_nudge_line(h, step);
	} else if (event->action == SCHED_ACTION_MIGRATE && runs) {
		runs->migrations += is_in_window(h, event->time);
		runs->migrated_at = event->time;
		if (h->options->migrations)
			put_nudge_line(h, step);
	}
}

bool timehist_write(struct analysis *analysis, const struct timehist_options *options,
		    struct output_file *out, struct reel_error *err)
{
	SCOPED(timehist_free)
	struct timehist h = {
		.options = options,
		.reader = sched_reader_open(analysis,
					    options->summary_only ? 0 : options->max_stack, err),
		.window = options->times.list.count ? options->times.list.items[0]
						    : (struct time_range){ 0, UINT64_MAX },
	};

	if (!h.reader)
		return false;
	const sched_task_list *tasks = sched_reader_tasks(h.reader);
	struct sched_step step;
	bool has_step = sched_reader_next(h.reader, &step);

	h.visual_cpus = sched_reader_cpus(h.reader) + 1; /* as in perf */
	if (!options->summary_only)
		put_history_heading(&h);
	for (; has_step; has_step = sched_reader_next(h.reader, &step)) {
		if (!array_extend(&h.runs, tasks->count) ||
		    !array_extend(&h.last_switch, (size_t)(step.event->cpu + 1)))
			return fail_no_memory(err);
		follow_step(&h, &step);
		if (h.text.size > FLUSH_SIZE && !output_file_flush(out, &h.text, err))
			return false;
	}
	if (!sched_reader_finish(h.reader, err))
		return false;
	if (options->summary_only || options->with_summary)
		put_runs_summary(&h.text, options, h.reader, &h.runs, h.last_time - h.first_time);
	if (!output_file_flush(out, &h.text, err))
		return false;
	sched_note_unknown_waits(analysis, h.unknown);
	return true;
}
