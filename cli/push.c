/* perfreel push: sends the summaries of finished recordings to a directory or a server. */
#include "fleet/push.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

#include "analysis.h"
#include "message.h"

/* Below this, a buffer is cheaper to reuse than to map again. */
#define MALLOC_THRESHOLD (5 * MIB)

struct push_flags {
	struct push_options options;
	struct analysis_args args;
};

static struct push *_Atomic signalled_push;

static void on_signal(UNUSED int number)
{
	struct push *push = signalled_push;

	if (push)
		push_request_stop(push);
}

/* A second signal takes its default action. Nothing is lost by that either. */
static void catch_signals(void)
{
	static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_flags = SA_RESTART | SA_RESETHAND };
	struct sigaction before;

	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (sigaction(stop_signals[i], NULL, &before) == 0 &&
		    (stop_signals[i] != SIGHUP || before.sa_handler != SIG_IGN))
			sigaction(stop_signals[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void input_failed(const struct reel_error *err)
{
	report_error(err);
}

static void put_count(struct buffer *out, uint64_t count, const char *what)
{
	if (count)
		put_format(out, "; %" PRIu64 " %s", count, what);
}

static void say_totals(const struct push_totals *totals)
{
	SCOPED_BUFFER text = { 0 };

	put_format(&text, "%" PRIu64 " %s (%" PRIu64 " sample%s)", totals->pushed,
		   totals->pushed == 1 ? "summary" : "summaries", totals->samples,
		   totals->samples == 1 ? "" : "s");
	if (totals->has_server)
		put_format(&text, "; %" PRIu64 " sent", totals->sent);
	put_count(&text, totals->repeated, "pushed before");
	put_count(&text, totals->empty, "with no samples");
	put_count(&text, totals->unfinished, "unfinished");
	put_count(&text, totals->expired, "older than --retain");
	put_count(&text, totals->pruned, "pruned");
	put_count(&text, totals->failed, "failed");
	put_count(&text, totals->dropped, "dropped");
	say("[ perfreel push: %s ]", buffer_string(&text));
}

static bool check_flags(const struct push_options *options, struct reel_error *err)
{
	const char *to = options->outbox.to.url;

	if (!to || !*to) {
		fail(err, REEL_INVALID, "push needs a destination");
		return advise(err, "give --to and a directory, or a server's URL");
	}
	const struct retention *retention = &options->outbox.retention;

	/* With no input, there is still a spool to send, or a directory to prune. */
	if (options->inputs.count || options->followed.count || strstr(to, "://") ||
	    retention->max_age || retention->max_size)
		return true;
	fail(err, REEL_INVALID, "there is nothing to push");
	return advise(err, "name recordings or their directory, or give --follow DIR");
}

static int push_all(struct push_flags *flags)
{
	struct push_options *options = &flags->options;
	struct reel_error err;

	options->analysis = flags->args.options;
	options->input_failed = input_failed;
	if (!flags->args.is_quiet)
		options->analysis.notices =
			notices_up_to(flags->args.verbosity ? NOTICE_DETAIL : NOTICE_INFO);
	struct push *push = check_flags(options, &err) ? push_open(options, &err) : NULL;

	if (!push)
		return report_error(&err);
	signalled_push = push;
	catch_signals();
	/* malloc_trim leaves the end of a worker's heap alone. free trims it, but only beyond a
	 * threshold that grows with the largest buffer ever freed, unless this one is set. */
	if (options->followed.count)
		mallopt(M_MMAP_THRESHOLD, MALLOC_THRESHOLD);
	bool ok = push_run(push, &err);
	struct push_totals totals = push_totals(push);

	signalled_push = NULL;
	push_close(push);
	if (!flags->args.is_quiet || totals.dropped)
		say_totals(&totals);
	if (!ok)
		return report_error(&err);
	/* A follower that is told to stop has not failed. */
	return !options->followed.count && (totals.failed || totals.dropped);
}

static bool add_path(void *field, const char *value, struct reel_error *err)
{
	return array_push((name_list *)field, value) || fail_no_memory(err);
}

#define FIELD(name) offsetof(struct push_flags, name)
#define OUTBOX(name) FIELD(options.outbox.name)

static const struct flag main_flags[] = {
	{ 0, "to", "DEST", set_text, OUTBOX(to.url),
	  "a directory, clickhouse[s]://[USER@]HOST:PORT/DB or pyroscope+http[s]://HOST:PORT" },
	{ 'i', "input", "PATH", add_path, FIELD(options.inputs),
	  "a recording or a summary, or a directory of them; the same as an operand" },
	{ 0, "follow", "DIR", add_path, FIELD(options.followed),
	  "run on, and push each file in DIR as it is finished" },
	{ 'f', "force", NULL, set_true, OUTBOX(resends), "also push what was pushed before" },
	{ 0, "workers", "N", set_unsigned, FIELD(args.options.workers),
	  "threads that read and symbolize (default: one for each CPU)" },
	{ 'q', "quiet", NULL, set_true, FIELD(args.is_quiet), "leave out warnings and the totals" },
	{ 'v', "verbose", NULL, count_up, FIELD(args.verbosity), "name each recording" },
	{ 0 },
};

static const struct flag directory_flags[] = {
	{ 0, "retain", "TIME", set_duration, OUTBOX(retention.max_age),
	  "remove summaries that are older, such as 90d" },
	{ 0, "max-size", "SIZE", set_size, OUTBOX(retention.max_size),
	  "remove the oldest summaries to stay under this size" },
	{ 0 },
};

static const struct flag server_flags[] = {
	{ 0, "create", NULL, set_true, OUTBOX(to.create),
	  "make ClickHouse's tables, if it has none" },
	{ 0, "cluster", "NAME", set_text, OUTBOX(to.cluster),
	  "with --create, also make Distributed tables over this cluster" },
	{ 0, "password-file", "FILE", set_text, OUTBOX(to.password_file),
	  "the password (default: $PERFREEL_PASSWORD_FILE, or $PERFREEL_PASSWORD)" },
	{ 0, "ca-file", "FILE", set_text, OUTBOX(to.ca_file),
	  "the certificates to trust (default: $PERFREEL_CA_FILE, or the system's)" },
	{ 0, "spool", "DIR", set_text, OUTBOX(spool),
	  "where summaries wait (default: ~/.local/state/perfreel/spool)" },
	{ 0, "spool-size", "SIZE", set_size, OUTBOX(spool_size),
	  "beyond this the oldest are dropped (default: 256M)" },
	{ 0, "timeout", "TIME", set_duration, FIELD(options.timeout),
	  "without --follow, how long to go on trying a server that fails (default: 30s)" },
	{ 0 },
};

extern const struct command push_command;

static int run_push(int argc, char **argv)
{
	struct push_flags flags = { .options.timeout = 30 * NS_PER_SECOND };
	int count = parse_flags(&push_command, argc, argv, &flags);
	struct reel_error err;
	bool ok = true;

	for (int i = 0; ok && i < count; i++)
		ok = add_path(&flags.options.inputs, argv[i], &err);
	int status = ok ? push_all(&flags) : report_error(&err);

	array_free(&flags.options.inputs);
	array_free(&flags.options.followed);
	return status;
}

const struct command push_command = {
	.name = "push",
	.summary = "send summaries of recordings to a directory or a server",
	.usage = "--to DEST [--follow DIR] [INPUT]... [FLAGS]",
	.description =
		"Symbolizes each finished recording, and sends its samples, summed by stack and "
		"labels, as one pprof profile. Run it on the recording's host, where the binaries "
		"are. Pushing a recording twice changes no total. While a server is down, "
		"summaries "
		"wait in a spool; with no input, push only sends those.",
	.groups =
		(const struct flag_group[]){
			{ "Flags", main_flags },
			{ "To a directory", directory_flags },
			{ "To a server", server_flags },
			{ "Stacks and names", analysis_stack_flags, FIELD(args) },
			{ 0 },
		},
	.run = run_push,
};
