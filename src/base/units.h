/* Numbers, sizes, times and lists as people type them. Failures are REEL_INVALID. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(int) int_list;

/* Decimal or 0x hex, from least to most. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		  struct reel_error *err);
/* "4096", "64K", "1.5G", "20MiB": bytes, with units of 1024. */
bool parse_size(const char *text, uint64_t *bytes, struct reel_error *err);
/* "250ms", "1.5s", "10m", "2h", "1d": nanoseconds. The unit is required. */
bool parse_duration(const char *text, uint64_t *ns, struct reel_error *err);
/* Adds "0-3,8" to the list, which is left sorted and without repeats. */
bool parse_int_list(const char *text, int_list *list, struct reel_error *err);
bool int_list_has(const int_list *sorted, int value);

struct size_text {
	char text[16];
};
/* "512 B", "1.5 MiB". Use as describe_size(n).text. */
struct size_text describe_size(uint64_t bytes);

/* Finds, among candidates offered one by one, what a mistyped word most likely meant. */
struct suggestion {
	const char *word;
	char best[128]; /* empty while nothing is near */
	size_t distance;
};
void suggest(struct suggestion *suggestion, const char *candidate);
