#include "capture/recorder.h"

#include <limits.h>

#include "api/api.h"
#include "base/system.h"

struct reel_recorder {
	struct recorder *recorder;
	struct record_options options;
	struct listener listener;
	char *command_line[2];
	pthread_t thread;
	bool is_running;
	struct reel_error failure; /* why the thread failed; read it only after the thread ends */
	struct reel_totals totals;
	char path[];
};

static bool check_numbers(const struct reel_recorder_options *chosen, struct reel_error *err)
{
	if (chosen->frequency && chosen->period)
		return fail(err, REEL_INVALID, "a frequency and a period cannot both be set");
	if (chosen->frequency > INT_MAX || chosen->period > INT64_MAX)
		return fail(err, REEL_INVALID, "the frequency or the period is too large");
	if (chosen->pid < -1 || chosen->pid > INT_MAX)
		return fail(err, REEL_INVALID, "the pid must be a process id, 0 or -1");
	return check_level(chosen->level, err);
}

static bool set_options(struct reel_recorder *r, const struct reel_recorder_options *chosen,
			struct reel_error *err)
{
	struct record_options *options = &r->options;

	r->listener = (struct listener){ .warn = chosen->warn, .context = chosen->context };
	r->command_line[0] = program_invocation_name;
	*options = (struct record_options){
		.target.all_cpus = chosen->pid == -1,
		.sampling = { .frequency = chosen->frequency, .period = chosen->period },
		.io.level = chosen->level,
		.output = r->path,
		.no_store = true, /* a library writes only where it is told to */
		.command_line = r->command_line,
		.notices = warnings_for(&r->listener),
	};
	if (chosen->pid >= 0 && !array_push(&options->target.pids, chosen->pid ?: getpid()))
		return fail_no_memory(err);
	return (!chosen->events ||
		event_specs_add(&options->events, chosen->events, &options->sources, err)) &&
	       (!chosen->call_graph ||
		parse_call_graph(chosen->call_graph, &options->sampling.call_graph, err));
}

static void *run_recorder(void *argument)
{
	struct reel_recorder *r = argument;
	struct reel_error err;

	if (!recorder_run(r->recorder, &err))
		r->failure = err;
	return NULL;
}

struct reel_recorder *reel_recorder_start(const char *path,
					  const struct reel_recorder_options *options,
					  struct reel_error *err)
{
	struct reel_recorder_options chosen = { 0 };
	DEFAULT_ERROR(err);

	if (!take_options(&chosen, sizeof chosen, options, err) || !check_numbers(&chosen, err))
		return NULL;
	struct reel_recorder *r = allocate(1, sizeof *r + strlen(path) + 1, err);
	if (!r)
		return NULL;
	memcpy(r->path, path, strlen(path) + 1);
	r->is_running = set_options(r, &chosen, err) &&
			(r->recorder = recorder_open(&r->options, err)) &&
			recorder_start(r->recorder, err) &&
			thread_start(&r->thread, "reel-record", run_recorder, r, err);
	if (r->is_running)
		return r;
	reel_recorder_close(r);
	return NULL;
}

const struct reel_totals *reel_recorder_stop(struct reel_recorder *r, struct reel_error *err)
{
	if (r->is_running) {
		recorder_request_stop(r->recorder);
		pthread_join(r->thread, NULL);
		r->is_running = false;

		struct record_totals totals = recorder_totals(r->recorder);
		r->totals = (struct reel_totals){
			.samples = totals.samples,
			.lost = totals.lost,
			.bytes = totals.written_bytes,
		};
	}
	if (r->failure.status == REEL_OK)
		return &r->totals;
	if (err)
		*err = r->failure;
	return NULL;
}

void reel_recorder_close(struct reel_recorder *r)
{
	if (!r)
		return;
	reel_recorder_stop(r, NULL);
	recorder_close(r->recorder);
	event_specs_free(&r->options.events);
	array_free(&r->options.target.pids);
	free(r);
}
