/* perfreel cache: lists and prunes the store of recorded binaries. */
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/output_file.h"
#include "base/units.h"
#include "flags.h"
#include "message.h"
#include "symbol/store/section_cache.h"
#include "symbol/store/store_dir.h"

#define NO_SIZE UINT64_MAX

struct cache_options {
	uint64_t size;
};

static const struct flag cache_flags[] = {
	{ 0, "max-size", "SIZE", set_size, offsetof(struct cache_options, size),
	  "prune to this size, such as 500M (default: the cap)" },
	{ 0 },
};

static void put_entry(struct buffer *out, const struct store_entry *entry)
{
	time_t used = entry->used / NS_PER_SECOND;
	char date[32] = "";
	struct tm local;

	if (localtime_r(&used, &local))
		strftime(date, sizeof date, "%F %R", &local);
	put_format(out, "%s %10s  %s  ", entry->id, describe_size(entry->size).text, date);
	put_printable(out, entry->origin, strlen(entry->origin));
	put_u8(out, '\n');
}

static bool print_entries(const struct store_listing *listing, struct reel_error *err)
{
	SCOPED_BUFFER out = { 0 };

	array_for (entry, &listing->entries)
		put_entry(&out, entry);
	return buffer_check(&out, err) &&
	       (write_all(STDOUT_FILENO, out.data, out.size) || fail_write(err, "-"));
}

static const char *noun(size_t count)
{
	return count == 1 ? "entry" : "entries";
}

static bool prune(const struct store_dir *directory, struct store_listing *listing, uint64_t size,
		  struct reel_error *err)
{
	uint64_t size_before = listing->size;
	size_t removed = listing->entries.count;

	if (!store_prune(directory, listing, size, err))
		return false;
	removed -= listing->entries.count;
	say("removed %zu %s, %s", removed, noun(removed),
	    describe_size(size_before - listing->size).text);
	return true;
}

/* Lists the store, or prunes it if a size is given. */
static bool list_or_prune(uint64_t size, uint64_t cap, struct reel_error *err)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };

	if (!store_dir_open(&directory, false, err) || !store_list(&directory, &listing, err) ||
	    !(size == NO_SIZE ? print_entries(&listing, err)
			      : prune(&directory, &listing, size, err)))
		return false;
	say("%s holds %zu %s: %s of at most %s", directory.path, listing.entries.count,
	    noun(listing.entries.count), describe_size(listing.size).text, describe_size(cap).text);
	return true;
}

static bool sum_or_prune_sections(uint64_t size, uint64_t cap, struct reel_error *err)
{
	SCOPED_STORE_DIR directory = { .fd = -1 };
	SCOPED_STORE_LISTING listing = { 0 };

	if (!store_sections_open(&directory, false, err) ||
	    !store_list(&directory, &listing, err) ||
	    (size != NO_SIZE && !store_prune(&directory, &listing, section_cache_cap(size), err)))
		return false;
	if (listing.size)
		say("%s holds inflated debug sections and kallsyms: %s of at most %s",
		    directory.path, describe_size(listing.size).text,
		    describe_size(section_cache_cap(cap)).text);
	return true;
}

static bool choose_size(const char *action, uint64_t cap, uint64_t *size, struct reel_error *err)
{
	bool is_clear = strcmp(action, "clear") == 0;

	if (strcmp(action, "prune") == 0) {
		*size = *size == NO_SIZE ? cap : *size;
		return true;
	}
	if (!is_clear && strcmp(action, "list") != 0) {
		fail(err, REEL_INVALID, "unknown cache action '%s'", action);
		return advise(err, "the actions are list, prune and clear");
	}
	if (*size != NO_SIZE)
		return fail(err, REEL_INVALID, "--max-size applies only to `perfreel cache prune`");
	*size = is_clear ? 0 : NO_SIZE;
	return true;
}

extern const struct command cache_command;

static int run_cache(int argc, char **argv)
{
	struct cache_options options = { .size = NO_SIZE };
	int count = parse_flags(&cache_command, argc, argv, &options);
	struct reel_error err;
	uint64_t cap;

	bool ok = (count <= 1 || fail(&err, REEL_INVALID, "cache takes one action")) &&
		  store_cap(&cap, &err) &&
		  choose_size(count ? argv[0] : "list", cap, &options.size, &err) &&
		  list_or_prune(options.size, cap, &err) &&
		  sum_or_prune_sections(options.size, cap, &err);
	return ok ? EXIT_SUCCESS : report_error(&err);
}

const struct command cache_command = {
	.name = "cache",
	.summary = "list and prune the copies of recorded binaries",
	.usage = "[list | prune [--max-size SIZE] | clear]",
	.description =
		"record keeps a copy of each binary that it sees mapped, so that symbols and "
		"unwinding\n"
		"survive a rebuild. The copies are in $XDG_CACHE_HOME/perfreel or "
		"~/.cache/perfreel.\n"
		"Above the cap, which PERFREEL_CACHE_SIZE sets, the least recently used are "
		"removed.\n"
		"\n"
		"list shows each copy's build-id, size, last use and origin. clear removes "
		"them all.\n"
		"\n"
		"Inflated debug sections are kept beside the copies, in an eighth as much room.",
	.groups = (const struct flag_group[]){ { "Flags", cache_flags, 0 }, { 0 } },
	.run = run_cache,
};
