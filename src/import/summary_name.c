#include "import/summary_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#define SUFFIX ".pb.gz"
#define MAX_SECONDS (INT64_MAX / NS_PER_SECOND)

enum { MAX_HOST_LENGTH = 64, ID_DIGITS = 16, DAY_LENGTH = sizeof "YYYY-MM-DD" - 1 };

void put_summary_name(struct buffer *out, const struct summary_name *name, const char *host)
{
	time_t start = name->first / NS_PER_SECOND;
	char date[32];
	struct tm utc;

	strftime(date, sizeof date, "%F/%H%M%SZ", gmtime_r(&start, &utc));
	put_format(out, "%s-%" PRIu64 "s-", date, name->last / NS_PER_SECOND + 1 - start);
	for (size_t i = 0; host[i] && i < MAX_HOST_LENGTH; i++)
		put_u8(out,
		       isalnum((uint8_t)host[i]) || strchr(".-", host[i]) ? host[i] : (char)'_');
	put_format(out, "-%016" PRIx64 SUFFIX, name->id);
}

/* Returns what follows the date, or NULL. */
static const char *take_date(const char *text, const char *format, uint64_t *ns)
{
	struct tm utc = { 0 };
	const char *rest = isdigit((uint8_t)*text) ? strptime(text, format, &utc) : NULL;
	uint64_t seconds = rest ? timegm(&utc) : 0;

	*ns = seconds * NS_PER_SECOND;
	return seconds <= MAX_SECONDS ? rest : NULL;
}

bool summary_day_parse(const char *name, uint64_t *start)
{
	return take_date(name, "%Y-%m-%d", start) == name + DAY_LENGTH && !name[DAY_LENGTH];
}

bool summary_name_parse(const char *path, struct summary_name *name)
{
	const char *slash = strrchr(path, '/');

	if (!slash || slash - path < DAY_LENGTH || !ends_with(path, SUFFIX))
		return false;
	const char *day = slash - DAY_LENGTH;
	const char *at = take_date(day, "%Y-%m-%d/%H%M%SZ-", &name->first);
	char *host;

	if (!at || (day > path && day[-1] != '/') || !isdigit((uint8_t)*at))
		return false;
	uint64_t seconds = strtoull(at, &host, 10);

	if (!seconds || seconds > MAX_SECONDS || !starts_with(host, "s-") ||
	    strlen(host) < strlen("s--" SUFFIX) + ID_DIGITS)
		return false;
	const char *id = host + strlen(host) - strlen(SUFFIX) - ID_DIGITS;

	name->last = name->first + seconds * NS_PER_SECOND - 1;
	name->id = strtoull(id, NULL, 16);
	return id[-1] == '-' && strspn(id, "0123456789abcdef") == ID_DIGITS;
}
