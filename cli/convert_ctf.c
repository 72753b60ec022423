/* The CTF flags, and the removal of an unfinished trace when a signal ends the process. */
#include <signal.h>
#include <stdatomic.h>

#include "convert.h"

/* Zero means that a flag was not given. So a limit of 0 is stored as 1, and refused as too small.
 */
static bool set_limit(void *field, const char *value, struct reel_error *err)
{
	uint64_t *limit = field;

	if (!set_size(limit, value, err))
		return false;
	*limit = MAX(*limit, 1);
	return true;
}

const struct flag ctf_flags[] = {
	{ 0, "all", NULL, set_true, offsetof(struct ctf_options, with_sideband),
	  "add events for names, forks, exits and mappings" },
	{ 0, "tod", NULL, set_true, offsetof(struct ctf_options, time_of_day),
	  "show times as the time of day (needs a recording made with -k)" },
	{ 0, "max-memory", "SIZE", set_limit, offsetof(struct ctf_options, max_memory),
	  "the memory limit of this process (default: 64M)" },
	{ 0, "packet-size", "SIZE", set_limit, offsetof(struct ctf_options, packet_size),
	  "the maximum packet size (default: 1M)" },
	{ 0 },
};

const char *given_ctf_flag(const struct conversion *conversion)
{
	const struct ctf_options *ctf = &conversion->ctf;

	return ctf->with_sideband ? "--all"
	       : ctf->time_of_day ? "--tod"
	       : ctf->max_memory  ? "--max-memory"
	       : ctf->packet_size ? "--packet-size"
				  : NULL;
}

bool prepare_ctf(struct conversion *conversion, struct reel_error *err)
{
	struct ctf_options *ctf = &conversion->ctf;

	ctf->max_memory = ctf->max_memory ?: CTF_USUAL_MEMORY;
	ctf->packet_size = ctf->packet_size ?: CTF_USUAL_PACKET_SIZE;
	return ctf_prepare(ctf, &conversion->args.options, err);
}

static const struct output_dir *_Atomic unfinished;

static void discard_and_die(int number)
{
	const struct output_dir *directory = unfinished;

	if (directory)
		output_dir_discard(directory); // NOLINT(bugprone-signal-handler): only system calls
	signal(number, SIG_DFL);
	raise(number);
}

static void discard_on_signals(const struct output_dir *directory)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };

	unfinished = directory;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signal(signals[i], discard_and_die) == SIG_IGN)
			signal(signals[i], SIG_IGN);
}

bool write_ctf(struct conversion *conversion, struct reel_error *err)
{
	SCOPED(output_dir_close) struct output_dir out = OUTPUT_DIR_NONE;
	const char *path = conversion->output;
	bool force = conversion->args.force;

	if (!ctf_check_destination(path, force, err) || !output_dir_open(&out, path, err))
		return false;
	discard_on_signals(&out);
	/* The second check is for whatever has taken the name in the meantime. */
	bool written = ctf_export(conversion->args.analysis, &conversion->ctf, &out, err) &&
		       ctf_check_destination(path, force, err) && output_dir_commit(&out, err);
	output_dir_discard(&out);
	unfinished = NULL;
	return written;
}
