#include "view/sched/runs.h"

#include <math.h>

void label_task(struct task_runs *runs, const struct sched_task *task, struct buffer *scratch)
{
	size_t start = scratch->size;

	put_name(scratch, task->comm);
	if (task->tid && (task->pid < 0 || task->pid == task->tid))
		put_format(scratch, "[%d]", task->tid);
	else if (task->tid)
		put_format(scratch, "[%d/%d]", task->tid, task->pid);
	runs->renames = task->renames;
	runs->label_size = MIN(scratch->size - start, sizeof runs->label - 1);
	if (runs->label_size)
		memcpy(runs->label, scratch->data + start, runs->label_size);
	runs->label[runs->label_size] = 0;
	scratch->size = start;
}

/* The standard error of the mean, as a percentage of it. */
static double relative_error(const struct task_runs *runs)
{
	double mean = (double)runs->total / runs->count;

	if (runs->count < 2 || !runs->total)
		return 0;
	double variance = (runs->squares - mean * runs->total) / (runs->count - 1);

	return 100 * sqrt(MAX(variance, 0) / runs->count) / mean;
}

static void put_task_runs(struct buffer *b, const struct sched_task *task, struct task_runs *runs,
			  bool by_state)
{
	const uint64_t lengths[] = { runs->min, runs->total / runs->count, runs->max };
	const uint64_t waits[] = { runs->sleep, runs->iowait, runs->preempted, runs->delay };

	label_task(runs, task, b);
	put_format(b, "%*s  %6d  %9" PRIu64 " ", TASK_LABEL_WIDTH, runs->label, task->parent,
		   runs->count);
	put_milliseconds(b, runs->total, 8);
	for (size_t i = 0; i < (by_state ? ARRAY_SIZE(waits) : ARRAY_SIZE(lengths)); i++)
		put_milliseconds(b, by_state ? waits[i] : lengths[i], i ? 7 : 6);
	if (!by_state)
		put_format(b, "%7.2f %7" PRIu64, relative_error(runs), runs->migrations);
	put_u8(b, '\n');
}

static void put_summary_heading(struct buffer *b, bool by_state)
{
	put_format(b, "\n%s summary\n%*s  parent   sched-in     run-time    %s\n",
		   by_state ? "Wait-time" : "Runtime", TASK_LABEL_WIDTH, "comm",
		   by_state ? "  sleep      iowait     preempt       delay"
			    : "min-run     avg-run     max-run  stddev  migrations");
	put_format(b, "%*s            (count)       (msec)     (msec)      (msec)      (msec)%s\n",
		   TASK_LABEL_WIDTH, "", by_state ? "       (msec)" : "       %");
	put_repeated(b, '-', 117);
	put_u8(b, '\n');
}

/* Returns how often the CPUs left their idle tasks. */
static uint64_t put_idle_runs(struct buffer *b, const struct timehist_options *options,
			      const struct sched_reader *reader, const task_runs_list *runs,
			      uint64_t span)
{
	size_t cpus = sched_reader_cpus(reader);
	SCOPED_FREE const struct task_runs **idle = calloc(cpus + 1, sizeof *idle);
	uint64_t count = 0;

	b->failed |= !idle;
	for (size_t i = 0; idle && i < runs->count; i++)
		if (!sched_reader_tasks(reader)->items[i]->tid && runs->items[i].count)
			idle[runs->items[i].cpu] = &runs->items[i];
	put_text(b, "\nIdle stats:\n");
	for (size_t cpu = 0; idle && cpu < cpus; cpu++) {
		if (options->cpus.count && !int_list_has(&options->cpus, cpu))
			continue;
		put_format(b, "    CPU %2zu ", cpu);
		if (!idle[cpu]) {
			put_text(b, "was never seen to leave its idle task\n");
			continue;
		}
		put_text(b, "idle for ");
		put_milliseconds(b, idle[cpu]->total, 6);
		put_format(b, " msec  (%6.2f%%)\n", span ? 100.0 * idle[cpu]->total / span : 0);
		count += idle[cpu]->count;
	}
	return count;
}

void put_runs_summary(struct buffer *b, const struct timehist_options *options,
		      const struct sched_reader *reader, task_runs_list *runs, uint64_t span)
{
	struct sched_task *const *tasks = sched_reader_tasks(reader)->items;
	uint64_t task_count = 0, switches = 0, total = 0;

	put_summary_heading(b, options->state);
	for (size_t i = 0; i < runs->count; i++) {
		if (!tasks[i]->tid || !runs->items[i].count)
			continue;
		put_task_runs(b, tasks[i], &runs->items[i], options->state);
		task_count++;
		switches += runs->items[i].count;
		total += runs->items[i].total;
	}
	/* A switch record does not say whether a CPU went idle. */
	if (sched_reader_decoder(reader)->has_tracepoint)
		switches += put_idle_runs(b, options, reader, runs, span);
	put_format(b,
		   "\n    Total number of unique tasks: %" PRIu64
		   "\nTotal number of context switches: %" PRIu64
		   "\n           Total run time (msec): ",
		   task_count, switches);
	put_milliseconds(b, total, 2);
	put_text(b, "\n    Total scheduling time (msec): ");
	put_milliseconds(b, span, 2);
	put_format(b, " (x %zu)\n", sched_reader_cpus(reader));
}
