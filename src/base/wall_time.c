#include "base/wall_time.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define MINUTE (60 * NS_PER_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define YEAR (DAY * 1461 / 4)

/* Each take_* moves *at past what it read. If the text there is something else, it returns false.
 */

static bool take_spaces(const char **at)
{
	const char *start = *at;

	*at += strspn(*at, " ");
	return *at > start;
}

static bool take_one_of(const char **at, const char *characters)
{
	return **at && strchr(characters, **at) && ++*at;
}

static size_t word_length(const char *at)
{
	size_t length = 0;

	while (isalpha((uint8_t)at[length]))
		length++;
	return length;
}

static bool take_word(const char **at, const char *word)
{
	size_t length = word_length(*at);

	if (length != strlen(word) || strncasecmp(*at, word, length) != 0)
		return false;
	*at += length;
	return true;
}

static bool take_digits(const char **at, int max_digits, int max, int *value)
{
	const char *start = *at;

	for (*value = 0; isdigit((uint8_t)(*at)[0]) && *at - start < max_digits; ++*at)
		*value = *value * 10 + (**at - '0');
	return *at > start && *value <= max;
}

/* Returns the billionths in an optional ".DIGITS". */
static uint64_t take_fraction(const char **at)
{
	uint64_t fraction = 0, unit = NS_PER_SECOND;

	if (**at == '.' && isdigit((uint8_t)(*at)[1]))
		for (++*at; isdigit((uint8_t)(*at)[0]); ++*at)
			fraction += (unit /= 10) * (**at - '0');
	return fraction;
}

/* Returns seconds if there is no unit. Case matters, since M is a month. */
static uint64_t take_unit(const char **at)
{
	static const struct {
		const char *names;
		uint64_t ns;
	} units[] = {
		{ "ns nsec", 1 },
		{ "us usec", 1000 },
		{ "ms msec", NS_PER_MS },
		{ "s sec second seconds", NS_PER_SECOND },
		{ "m min minute minutes", MINUTE },
		{ "h hr hour hours", HOUR },
		{ "d day days", DAY },
		{ "w week weeks", 7 * DAY },
		{ "M month months", YEAR / 12 },
		{ "y year years", YEAR },
	};
	size_t length = word_length(*at);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (const char *name = units[i].names; *name; take_spaces(&name)) {
			if (word_length(name) == length && strncmp(name, *at, length) == 0) {
				*at += length;
				return units[i].ns;
			}
			name += word_length(name);
		}
	return NS_PER_SECOND;
}

/* A sum such as "1h 30min", with the spaces after it. It stops growing once it is beyond any time.
 */
static bool take_duration(const char **at, __int128 *ns)
{
	const char *start = *at;

	for (*ns = 0; isdigit((uint8_t)(*at)[0]); take_spaces(at)) {
		__int128 whole = 0;

		for (; isdigit((uint8_t)(*at)[0]); ++*at)
			whole = MIN(whole * 10 + (**at - '0'), INT64_MAX);
		__int128 fraction = take_fraction(at);

		take_spaces(at);
		uint64_t unit = take_unit(at);

		*ns = MIN(*ns + whole * unit + fraction * unit / NS_PER_SECOND, UINT64_MAX);
	}
	return *at > start;
}

static bool parse_relative(const char *at, uint64_t now, __int128 *time)
{
	char sign = *at;
	bool has_sign = take_one_of(&at, "+-@");
	__int128 ns = 0;

	take_spaces(&at);
	if (!has_sign && take_word(&at, "now")) {
		sign = '+';
	} else if (!take_duration(&at, &ns)) {
		return false;
	} else if (!has_sign) {
		sign = take_word(&at, "ago") ? '-' : take_word(&at, "left") ? '+' : 0;
	}
	take_spaces(&at);
	*time = sign == '@' ? ns : sign == '-' ? now - ns : now + ns;
	return sign && !*at;
}

/* A date and a time of day, as they were written. */
struct civil_time {
	struct tm parts; /* without has_date, tm_mday counts from today */
	bool has_date;
	int weekday; /* -1 if none was given */
	uint64_t fraction;
	bool has_offset; /* else it is a local time */
	int offset;	 /* in seconds east of UTC */
};

static int take_weekday(const char **at)
{
	static const char *const names[] = { "Sunday",	 "Monday", "Tuesday", "Wednesday",
					     "Thursday", "Friday", "Saturday" };
	size_t length = word_length(*at);

	for (size_t day = 0; day < ARRAY_SIZE(names); day++)
		if ((length == 3 || length == strlen(names[day])) &&
		    strncasecmp(*at, names[day], length) == 0) {
			*at += length;
			take_spaces(at);
			return day;
		}
	return -1;
}

static bool take_date(const char **at, struct tm *parts)
{
	const char *start = *at;
	int year, month;

	if (!take_digits(at, 4, 9999, &year))
		return false;
	/* POSIX reads a short year as one from 1969 to 2068. */
	parts->tm_year = *at - start > 2 ? year - 1900 : year < 69 ? year + 100 : year;
	if (!take_one_of(at, "-") || !take_digits(at, 2, 12, &month) || !take_one_of(at, "-") ||
	    !take_digits(at, 2, 31, &parts->tm_mday))
		return false;
	parts->tm_mon = month - 1;
	struct tm normal = *parts;

	timegm(&normal);
	parts->tm_wday = normal.tm_wday;
	return normal.tm_mon == parts->tm_mon;
}

static bool take_time_of_day(const char **at, struct civil_time *civil)
{
	if (!take_digits(at, 2, 23, &civil->parts.tm_hour) || !take_one_of(at, ":") ||
	    !take_digits(at, 2, 59, &civil->parts.tm_min))
		return false;
	if (!take_one_of(at, ":"))
		return true;
	bool is_valid = take_digits(at, 2, 60, &civil->parts.tm_sec);

	civil->fraction = take_fraction(at);
	return is_valid;
}

static bool take_offset(const char **at, int *offset)
{
	int sign = **at == '-' ? -1 : 1, hours, minutes = 0;

	if (!take_one_of(at, "+-") || !take_digits(at, 2, 23, &hours) ||
	    ((take_one_of(at, ":") || isdigit((uint8_t)(*at)[0])) &&
	     !take_digits(at, 2, 59, &minutes)))
		return false;
	*offset = sign * (hours * 60 + minutes) * 60;
	return true;
}

/* An abbreviation such as CEST means its offset in the local zone, around the time in question. */
static bool take_local_zone(const char **at, time_t around, int *offset)
{
	static const int days[] = { 0, -1, 1, -91, 91, -182, 182 };
	struct tm local;

	for (size_t i = 0; i < ARRAY_SIZE(days); i++) {
		time_t time = around + days[i] * (time_t)(DAY / NS_PER_SECOND);

		if (localtime_r(&time, &local) && take_word(at, local.tm_zone)) {
			*offset = local.tm_gmtoff;
			return true;
		}
	}
	return false;
}

static bool take_zone(const char **at, time_t now, struct civil_time *civil)
{
	struct tm parts = civil->parts;

	take_spaces(at);
	civil->has_offset = **at;
	return !civil->has_offset || take_word(at, "UTC") || take_word(at, "Z") ||
	       take_local_zone(at, civil->has_date ? timegm(&parts) : now, &civil->offset) ||
	       take_offset(at, &civil->offset);
}

static bool take_civil_time(const char **at, struct civil_time *civil)
{
	static const char *const days[] = { "yesterday", "today", "tomorrow" };

	for (size_t i = 0; i < ARRAY_SIZE(days); i++)
		if (take_word(at, days[i])) {
			civil->parts.tm_mday = (int)i - 1;
			take_spaces(at);
			return !isdigit((uint8_t)(*at)[0]) || take_time_of_day(at, civil);
		}
	civil->weekday = take_weekday(at);
	civil->has_date = (*at)[strspn(*at, "0123456789")] == '-';
	if (!civil->has_date)
		return take_time_of_day(at, civil);
	if (!take_date(at, &civil->parts))
		return false;
	if (take_one_of(at, "Tt") || (take_spaces(at) && isdigit((uint8_t)(*at)[0])))
		return take_time_of_day(at, civil);
	return true;
}

static long local_offset(time_t time)
{
	struct tm local;

	return localtime_r(&time, &local) ? local.tm_gmtoff : 0;
}

/* `civil` is a local time, counted as if it were UTC. Where the clocks go back, this picks the
 * first of two such times, and where they go forward it keeps the old offset. mktime() would answer
 * by what it was last asked. */
static time_t from_local(time_t civil)
{
	const time_t day = DAY / NS_PER_SECOND;
	long before = local_offset(civil - day), after = local_offset(civil + day);

	return local_offset(civil - before) != before && local_offset(civil - after) == after
		       ? civil - after
		       : civil - before;
}

static bool parse_absolute(const char *at, time_t now, __int128 *time)
{
	struct civil_time civil = { .weekday = -1 };
	struct tm *parts = &civil.parts, today;

	if (!take_civil_time(&at, &civil) || !take_zone(&at, now, &civil))
		return false;
	if (!civil.has_date) {
		now += civil.has_offset ? civil.offset : local_offset(now);
		if (!gmtime_r(&now, &today))
			return false;
		parts->tm_year = today.tm_year;
		parts->tm_mon = today.tm_mon;
		parts->tm_mday += today.tm_mday;
		parts->tm_wday = today.tm_wday;
	}
	take_spaces(&at);
	if (*at || (civil.weekday >= 0 && civil.weekday != parts->tm_wday))
		return false;
	time_t seconds = timegm(parts);

	seconds = civil.has_offset ? seconds - civil.offset : from_local(seconds);
	*time = (__int128)seconds * NS_PER_SECOND + civil.fraction;
	return true;
}

bool parse_wall_time(const char *text, uint64_t now, uint64_t *time, struct reel_error *err)
{
	const char *start = text + strspn(text, " ");
	__int128 ns;

	if (!parse_relative(start, now, &ns) && !parse_absolute(start, now / NS_PER_SECOND, &ns)) {
		fail(err, REEL_INVALID, "'%s' is not a time", text);
		return advise(err, "give one such as 14:03:10, '2026-12-25 14:03', "
				   "2026-12-25T13:03:00Z, -10m, yesterday or @1798203780");
	}
	if (ns > INT64_MAX) {
		fail(err, REEL_INVALID, "'%s' is after the year 2261", text);
		return advise(err, "%s",
			      *start == '@' ? "give seconds since 1970, or add the unit, such as ms"
					    : "give an earlier time");
	}
	*time = MAX(ns, 1);
	return true;
}

struct wall_time_text describe_wall_time(uint64_t time)
{
	unsigned ms = time % NS_PER_SECOND / NS_PER_MS;
	time_t seconds = time / NS_PER_SECOND;
	struct wall_time_text result;
	char date[24], fraction[8] = "";
	struct tm local;

	localtime_r(&seconds, &local);
	strftime(date, sizeof date, "%F %T", &local);
	if (ms)
		snprintf(fraction, sizeof fraction, ".%03u", ms);
	snprintf(result.text, sizeof result.text, "%s%s %.16s", date, fraction, local.tm_zone);
	return result;
}

struct wall_time_text describe_wall_span(struct wall_span span)
{
	struct wall_time_text result;

	if (span.since && span.until)
		snprintf(result.text, sizeof result.text, "from %.48s to %.48s",
			 describe_wall_time(span.since).text, describe_wall_time(span.until).text);
	else
		snprintf(result.text, sizeof result.text, "%s %.48s",
			 span.since ? "since" : "before",
			 describe_wall_time(span.since ?: span.until).text);
	return result;
}

struct wall_time_text describe_wall_extent(struct wall_extent extent)
{
	return describe_wall_span((struct wall_span){ extent.first ?: 1, extent.last + NS_PER_MS });
}

void put_time_of_day(struct buffer *out, uint64_t time, bool in_nanoseconds)
{
	time_t seconds = time / NS_PER_SECOND;
	char date[24];
	struct tm local;

	strftime(date, sizeof date, "%F %T", localtime_r(&seconds, &local));
	put_format(out, "%s.%0*" PRIu64, date, in_nanoseconds ? 9 : 6,
		   time % NS_PER_SECOND / (in_nanoseconds ? 1 : 1000));
}
