/* Parses numbers, sizes, durations and lists from the command line. Failures are REEL_INVALID. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(int) int_list;

/* Parses a decimal or 0x hex number from min to max, inclusive. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		  struct reel_error *err);
/* Parses "4096", "64K", "1.5G" or "20MiB" into bytes. Units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes, struct reel_error *err);
/* Parses "250ms", "1.5s", "10m", "2h" or "1d" into nanoseconds. The unit is required. */
bool parse_duration(const char *text, uint64_t *ns, struct reel_error *err);
/* Adds the numbers of a list such as "0-3,8", then sorts the list and removes duplicates. */
bool parse_int_list(const char *text, int_list *list, struct reel_error *err);
bool int_list_has(const int_list *sorted, int value);

struct size_text {
	char text[16];
};
/* Formats a size as "512 B" or "1.5 MiB". Use it as describe_size(n).text. */
struct size_text describe_size(uint64_t bytes);

/* Finds the closest match for a mistyped word. Pass each candidate to suggest. */
struct suggestion {
	const char *word;
	char best[128]; /* empty until a candidate is close enough */
	size_t distance;
};
void suggest(struct suggestion *suggestion, const char *candidate);
