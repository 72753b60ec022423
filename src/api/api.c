#include "api/api.h"

#include "stream/write/compressor.h"

enum { MAX_OPTIONS_SIZE = 4096 };

const char *reel_version(void)
{
	return PERFREEL_VERSION;
}

bool take_options(void *ours, size_t our_size, const void *theirs, struct reel_error *err)
{
	if (!theirs)
		return true;
	size_t size = *(const size_t *)theirs;

	if (size < sizeof size || size > MAX_OPTIONS_SIZE || size % sizeof size) {
		fail(err, REEL_INVALID, "the options say that their size is %zu", size);
		return advise(err, "set .size to the sizeof the struct");
	}
	for (size_t at = our_size; at < size; at++)
		if (((const uint8_t *)theirs)[at]) {
			fail(err, REEL_UNSUPPORTED,
			     "an option is set that libperfreel " PERFREEL_VERSION
			     " does not know");
			return advise(err, "upgrade the library, or leave the option zero");
		}
	memcpy(ours, theirs, MIN(size, our_size));
	return true;
}

bool check_level(uint64_t level, struct reel_error *err)
{
	return level <= MAX_LEVEL ||
	       fail(err, REEL_INVALID, "the compression level is at most %d", MAX_LEVEL);
}

static void pass_warning(void *context, enum notice_level level, const char *text)
{
	const struct listener *listener = context;

	if (level == NOTICE_WARNING && listener->warn)
		listener->warn(listener->context, text);
}

struct notices warnings_for(struct listener *listener)
{
	return (struct notices){ .receive = pass_warning, .context = listener };
}
