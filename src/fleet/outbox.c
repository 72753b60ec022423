#include "fleet/outbox.h"

#include <inttypes.h>
#include <limits.h>

#include "base/stable_hash.h"
#include "base/units.h"
#include "base/user_dir.h"
#include "fleet/clickhouse/clickhouse.h"
#include "fleet/pyroscope.h"

/* A directory is pruned after this many summaries, and at the end. */
enum { PRUNE_INTERVAL = 16 };

static const struct {
	const char *scheme;
	struct destination *(*open)(const struct destination_options *, struct reel_error *);
} servers[] = {
	{ "clickhouse://", clickhouse_destination_open },
	{ "clickhouses://", clickhouse_destination_open },
	{ "pyroscope+http://", pyroscope_open },
	{ "pyroscope+https://", pyroscope_open },
};

static struct destination *open_server(const struct destination_options *options,
				       struct reel_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		if (starts_with(options->url, servers[i].scheme))
			return servers[i].open(options, err);
	/* The rest of the URL may hold a password. */
	fail(err, REEL_INVALID, "--to: cannot push to a '%.*s' URL",
	     (int)strcspn(options->url, ":"), options->url);
	advise(err, "give a directory, clickhouse://HOST:PORT/DB or pyroscope+http://HOST:PORT");
	return NULL;
}

static bool open_spool(struct outbox *outbox, struct reel_error *err)
{
	const struct outbox_options *options = outbox->options;
	SCOPED_BUFFER path = { 0 };
	char state[PATH_MAX];

	if (options->spool) {
		put_text(&path, options->spool);
	} else if (find_user_dir("XDG_STATE_HOME", ".local/state", state, sizeof state)) {
		put_format(&path, "%s/perfreel/spool", state);
	} else {
		fail(err, REEL_SYSTEM, "this user has no directory for the spool");
		return advise(err, "give one with --spool");
	}
	put_format(&path, "/%016" PRIx64, stable_hash_string(0, options->to.url));
	if (!buffer_check(&path, err))
		return false;
	return summary_dir_open(&outbox->dir, buffer_string(&path), 0700, err) ||
	       advise(err, "give another for the spool with --spool");
}

static bool open_for_server(struct outbox *outbox, struct reel_error *err)
{
	const struct outbox_options *options = outbox->options;

	if (options->retention.max_age || options->retention.max_size) {
		fail(err, REEL_INVALID, "--retain and --max-size prune a directory, not a server");
		return advise(err, "--spool-size limits what waits for the server");
	}
	outbox->retention.max_size = options->spool_size ?: DEFAULT_SPOOL_SIZE;
	outbox->sender = (struct sender){ .destination = open_server(&options->to, err),
					  .spool = &outbox->dir,
					  .notices = options->to.notices };
	return outbox->sender.destination && open_spool(outbox, err);
}

static bool open_for_directory(struct outbox *outbox, struct reel_error *err)
{
	const struct outbox_options *options = outbox->options;
	const char *flag = options->to.create	       ? "--create"
			   : options->spool	       ? "--spool"
			   : options->spool_size       ? "--spool-size"
			   : options->to.password_file ? "--password-file"
			   : options->to.ca_file       ? "--ca-file"
						       : NULL;

	if (flag)
		return fail(err, REEL_INVALID, "%s is for a server, not for a directory", flag);
	outbox->retention = options->retention;
	return summary_dir_open(&outbox->dir, options->to.url, 0777, err) ||
	       advise(err, "give another with --to");
}

bool outbox_open(struct outbox *outbox, const struct outbox_options *options,
		 struct reel_error *err)
{
	bool is_server = strstr(options->to.url, "://");

	outbox->options = options;
	if (options->to.cluster && !options->to.create)
		return fail(err, REEL_INVALID, "--cluster goes with --create");
	if (!(is_server ? open_for_server(outbox, err) : open_for_directory(outbox, err)))
		return false;
	bool recalls =
		options->skips_pushed || (is_server && outbox->sender.destination->counts_repeats);

	return ledger_open(&outbox->ledger, outbox->dir.path, recalls && !options->resends, err);
}

void outbox_close(struct outbox *outbox)
{
	if (outbox->sender.destination)
		outbox->sender.destination->close(outbox->sender.destination);
	ledger_close(&outbox->ledger);
	summary_dir_close(&outbox->dir);
}

bool outbox_flush(struct outbox *outbox, struct reel_error *err)
{
	uint64_t before = outbox->pruned;

	outbox->unsent = 0;
	if ((outbox->sender.destination && !sender_drain(&outbox->sender, err)) ||
	    !summary_dir_prune(&outbox->dir, outbox->retention, &outbox->pruned, err))
		return false;
	if (outbox->sender.destination && outbox->pruned > before)
		notify(&outbox->options->to.notices, NOTICE_WARNING,
		       "the spool is over %s (--spool-size): dropped its oldest %" PRIu64
		       ", and %" PRIu64 " in all",
		       describe_size(outbox->retention.max_size).text, outbox->pruned - before,
		       outbox_dropped(outbox));
	return true;
}

bool outbox_put(struct outbox *outbox, const struct profile *summary, unsigned workers,
		struct reel_error *err)
{
	const struct destination *destination = outbox->sender.destination;

	if (!summary_dir_put(&outbox->dir, summary, workers, err) ||
	    !ledger_add(&outbox->ledger, summary->origin.id, err))
		return false;
	outbox->written++;
	return ++outbox->unsent < (destination ? destination->max_batch : PRUNE_INTERVAL) ||
	       outbox_flush(outbox, err);
}
