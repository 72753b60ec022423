#include "stream/read/read_errors.h"

#include <stdarg.h>
#include <stdio.h>

void report_damage(struct read_errors *errors, uint64_t offset, const char *format, ...)
{
	char what[256];
	va_list values;

	/* Keep the lowest offset. With lookahead, later damage may be found first. */
	if ((errors->damaged_places++ && offset >= errors->first.offset) || errors->is_fatal)
		return;
	va_start(values, format);
	vsnprintf(what, sizeof what, format, values);
	va_end(values);
	fail_corrupt(&errors->first, offset, "%.200s is damaged: %s", errors->name, what);
}

bool report_fatal(struct read_errors *errors, const struct reel_error *err)
{
	if (!errors->is_fatal) {
		errors->first = *err;
		error_prefix(&errors->first, "%s", errors->name);
	}
	errors->is_fatal = true;
	return false;
}

void read_errors_merge(struct read_errors *errors, const struct read_errors *other)
{
	bool is_earlier = other->damaged_places &&
			  (!errors->damaged_places || other->first.offset < errors->first.offset);

	if (!errors->is_fatal && (other->is_fatal || is_earlier))
		errors->first = other->first;
	errors->is_truncated |= other->is_truncated;
	errors->is_fatal |= other->is_fatal;
	errors->damaged_places += other->damaged_places;
	errors->trailing_text += other->trailing_text;
}
