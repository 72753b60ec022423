#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define MAX_RANGE (1 << 16)

struct unit_suffix {
	const char *name;
	uint64_t factor;
};

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		  struct reel_error *err)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (isdigit((uint8_t)*text) && !*end && !errno && value >= min && value <= max) {
		*number = value;
		return true;
	}
	if (max >= INT_MAX)
		return fail(err, REEL_INVALID, "'%s' is not a whole number from %" PRIu64 " up%s",
			    text, min, errno || value > max ? " that fits" : "");
	return fail(err, REEL_INVALID, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
		    text, min, max);
}

/* Parses digits, an optional fraction and one of the units. Unlike strtod, it ignores the
 * locale. */
static bool parse_quantity(const char *text, const struct unit_suffix *units,
			   int (*compare)(const char *, const char *), uint64_t *result)
{
	__uint128_t value = 0;
	uint64_t divisor = 1;
	unsigned digits = 0;
	bool in_fraction = false;

	for (; isdigit((uint8_t)*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		if (++digits > 19)
			return false;
		value = value * 10 + (*text - '0');
		divisor *= in_fraction ? 10 : 1;
	}
	while (units->name && compare(text, units->name) != 0)
		units++;
	value = value * units->factor / divisor;
	if (!digits || !units->name || value > INT64_MAX)
		return false;
	*result = value;
	return true;
}

bool parse_size(const char *text, uint64_t *bytes, struct reel_error *err)
{
	static const struct unit_suffix units[] = {
		{ "", 1 },	     { "B", 1 },	   { "K", KIB },
		{ "KB", KIB },	     { "KiB", KIB },	   { "M", MIB },
		{ "MB", MIB },	     { "MiB", MIB },	   { "G", MIB * KIB },
		{ "GB", MIB * KIB }, { "GiB", MIB * KIB }, { "T", MIB * MIB },
		{ "TB", MIB * MIB }, { "TiB", MIB * MIB }, { 0 },
	};

	if (parse_quantity(text, units, strcasecmp, bytes))
		return true;
	fail(err, REEL_INVALID, "'%s' is not a size", text);
	return advise(err, "give a number and B, K, M or G, such as 64M");
}

bool parse_duration(const char *text, uint64_t *ns, struct reel_error *err)
{
	static const struct unit_suffix units[] = {
		{ "ns", 1 },
		{ "us", 1000 },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ "d", 86400 * NS_PER_SECOND },
		{ 0 },
	};

	if (parse_quantity(text, units, strcmp, ns))
		return true;
	fail(err, REEL_INVALID, "'%s' is not a duration", text);
	return advise(err, "give a number and ms, s, m, h or d, such as 30s");
}

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

/* Returns -1 if the text does not start with a valid int. */
static long take_int(const char **text)
{
	char *end;

	if (!isdigit((uint8_t)(*text)[0]))
		return -1;
	long value = strtol(*text, &end, 10);
	*text = end;
	return value > INT_MAX ? -1 : value;
}

bool parse_int_list(const char *text, int_list *list, struct reel_error *err)
{
	const char *at = text;

	do {
		long first = take_int(&at), last = first;

		if (*at == '-') {
			at++;
			last = take_int(&at);
		}
		if (first < 0 || last < first || last - first >= MAX_RANGE || (*at && *at != ',')) {
			fail(err, REEL_INVALID, "'%s' is not a list of numbers", text);
			return advise(err,
				      "give comma-separated numbers and ranges, such as 0-3,8");
		}
		for (; first <= last; first++)
			if (!array_push(list, first))
				return fail_no_memory(err);
	} while (*at++);

	array_sort(list, compare_ints);
	size_t kept = 0;
	array_for (value, list)
		if (!kept || *value != list->items[kept - 1])
			list->items[kept++] = *value;
	list->count = kept;
	return true;
}

bool int_list_has(const int_list *sorted, int value)
{
	return sorted->count &&
	       bsearch(&value, sorted->items, sorted->count, sizeof value, compare_ints);
}

struct size_text describe_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	unsigned scale = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
	struct size_text size;

	snprintf(size.text, sizeof size.text, "%.*f %s", scale > 0,
		 (double)bytes / (double)(UINT64_C(1) << 10 * scale), names[scale]);
	return size;
}

void suggest(struct suggestion *s, const char *candidate)
{
	size_t length = strlen(candidate), word_length = strlen(s->word);
	size_t row[sizeof s->best]; /* one row of the edit distance table */

	if (length >= sizeof s->best)
		return;
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; i < word_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < length; j++) {
			size_t replaced = diagonal + (tolower((uint8_t)s->word[i]) !=
						      tolower((uint8_t)candidate[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
		}
	}
	if (row[length] <= MAX(2, word_length / 2) && (!*s->best || row[length] < s->distance)) {
		memcpy(s->best, candidate, length + 1);
		s->distance = row[length];
	}
}
