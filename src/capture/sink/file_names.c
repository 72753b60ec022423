#include "capture/sink/file_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/system.h"
#include "stream/write/file_sections.h"

#define UNFINISHED "-unfinished"
#define DATE_FORMAT "%Y%m%d%H%M%S"

enum { DATE_DIGITS = 14, STAMP_DIGITS = DATE_DIGITS + 2 };

uint64_t name_stamp(uint64_t wall_ns)
{
	time_t seconds = wall_ns / NS_PER_SECOND;
	struct tm civil = { 0 };

	localtime_r(&seconds, &civil);
	return MAX((int64_t)(wall_ns / (10 * NS_PER_MS)) + civil.tm_gmtoff * 100, 0);
}

struct stamp_text {
	char text[32];
};

static struct stamp_text describe_stamp(uint64_t stamp)
{
	time_t seconds = stamp / 100;
	struct stamp_text out;
	struct tm civil;
	size_t length =
		strftime(out.text, sizeof out.text, DATE_FORMAT, gmtime_r(&seconds, &civil));

	snprintf(out.text + length, sizeof out.text - length, "%02u", (unsigned)(stamp % 100));
	return out;
}

bool series_name_parse(const char *path, const char *output, struct series_name *name)
{
	struct tm civil = { 0 };

	if (!starts_with(path, output))
		return false;
	const char *at = path + strlen(output);

	name->is_unfinished = starts_with(at, UNFINISHED);
	at += name->is_unfinished ? strlen(UNFINISHED) : 0;
	if (*at++ != '.' || strlen(at) != STAMP_DIGITS || !strptime(at, DATE_FORMAT, &civil) ||
	    civil.tm_year < 70)
		return false;
	name->stamp = timegm(&civil) * 100 + strtoul(at + DATE_DIGITS, NULL, 10);
	return strcmp(describe_stamp(name->stamp).text, at) == 0;
}

static char *next_name(const char *output, const char *infix, uint64_t wall_ns,
		       struct name_timestamps *timestamps)
{
	uint64_t now = name_stamp(wall_ns);
	char *name;

	timestamps->last = MAX(now, timestamps->last + 1);
	return asprintf(&name, "%s%s.%s", output, infix, describe_stamp(timestamps->last).text) < 0
		       ? NULL
		       : name;
}

static char *unused_name(const char *output, const char *infix, uint64_t wall_ns,
			 struct name_timestamps *timestamps, struct reel_error *err)
{
	for (struct stat status;;) {
		SCOPED_FREE char *name = next_name(output, infix, wall_ns, timestamps);

		if (!name) {
			fail_no_memory(err);
			return NULL;
		}
		if (lstat(name, &status) == 0)
			continue;
		if (errno != ENAMETOOLONG)
			return MOVE(name);
		fail(err, REEL_INVALID, "the output's name is too long to add a timestamp to");
		advise(err, "give a shorter one with -o");
		return NULL;
	}
}

static bool fail_rename(struct reel_error *err, const char *from, const char *to)
{
	fail_errno(err, "cannot rename %s to %s", from, to);
	return advise(err, "choose an output in a writable directory, with -o");
}

static char *rename_with_timestamp(const char *from, const char *output, const char *infix,
				   uint64_t wall_ns, struct name_timestamps *timestamps,
				   struct reel_error *err)
{
	for (;;) {
		SCOPED_FREE char *name = unused_name(output, infix, wall_ns, timestamps, err);

		/* Some filesystems lack RENAME_NOREPLACE. There, the check in unused_name() has to
		 * suffice. */
		if (!name || renameat2(AT_FDCWD, from, AT_FDCWD, name, RENAME_NOREPLACE) == 0 ||
		    (errno == EINVAL && rename(from, name) == 0))
			return MOVE(name);
		if (errno != EEXIST) {
			fail_rename(err, from, name);
			return NULL;
		}
	}
}

char *rename_finished(const char *from, const char *output, uint64_t wall_ns,
		      struct name_timestamps *timestamps, struct reel_error *err)
{
	return rename_with_timestamp(from, output, "", wall_ns, timestamps, err);
}

char *rename_unfinished(const char *from, const char *output, uint64_t wall_ns,
			struct name_timestamps *timestamps, struct reel_error *err)
{
	return rename_with_timestamp(from, output, UNFINISHED, wall_ns, timestamps, err);
}

char *name_unfinished(const char *output, struct name_timestamps timestamps, struct reel_error *err)
{
	return unused_name(output, UNFINISHED, clock_ns(CLOCK_REALTIME), &timestamps, err);
}

bool is_being_written(const char *path)
{
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, path, O_NOFOLLOW);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool check_output_is_free(const char *output, struct reel_error *err)
{
	if (!is_being_written(output))
		return true;
	fail(err, REEL_SYSTEM, "another recorder is writing %s", output);
	return advise(err, "stop it first, or choose another output with -o");
}

bool is_sealed(const char *path)
{
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, path, 0);
	uint64_t header[2];

	return read(fd, header, sizeof header) == sizeof header && header[1] == FILE_HEADER_SIZE;
}

bool back_up_output(const char *output, bool rotates, const struct notices *notices, int *removed,
		    struct reel_error *err)
{
	SCOPED_FREE char *name = NULL;
	struct stat status;

	if (stat(output, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return true;
	if (rotates && !is_sealed(output)) {
		name = rename_unfinished(output, output, clock_ns(CLOCK_REALTIME),
					 &(struct name_timestamps){ 0 }, err);
		if (name)
			notify(notices, NOTICE_INFO, "kept the unfinished recording %s as %s",
			       output, name);
		return name;
	}
	if (asprintf(&name, "%s.old", output) < 0) {
		name = NULL;
		return fail_no_memory(err);
	}
	*removed = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	/* Unlink first: on ext4, a rename that replaces a file flushes the renamed file to disk. */
	unlink(name);
	return rename(output, name) == 0 || fail_rename(err, output, name);
}
