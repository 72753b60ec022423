/* Fuzzes the parsers of times of day and of labels: --since, --where, --label and its record,
 * cgroup paths, and the names of summaries. */
#include <assert.h>

#include "base/wall_time.h"
#include "format/user_labels.h"
#include "import/summary_name.h"
#include "input.h"
#include "process/cgroup_path.h"
#include "query/conditions.h"

#define NOW (UINT64_C(1798156800) * NS_PER_SECOND)

static void try_as_time(const char *text)
{
	struct reel_error err;
	uint64_t time;

	if (!parse_wall_time(text, NOW, &time, &err)) {
		assert(err.status == REEL_INVALID && *err.message);
		return;
	}
	assert(time);
	describe_wall_time(time);
	describe_wall_span((struct wall_span){ time, NOW });
}

static void try_as_conditions(const char *text, const struct user_labels *own)
{
	SCOPED(conditions_free) struct conditions conditions = { 0 };
	struct label labels[MAX_USER_LABELS + 1] = { { .key = "pid", .number = -1 } };
	struct reel_error err;

	for (size_t i = 0; i < own->count; i++)
		labels[i + 1] = (struct label){ own->items[i].key, own->items[i].value };
	if (conditions_add(&conditions, (const char *[]){ text, "pid=*", text }, 3, &err))
		conditions_hold(&conditions, labels, own->count + 1);
}

static void try_as_summary_name(const char *text)
{
	struct summary_name name;
	uint64_t day;

	if (summary_name_parse(text, &name))
		assert(name.first <= name.last);
	summary_day_parse(text, &day);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *text = strndup(size ? (const char *)data : "", size);
	struct user_labels own = { 0 };
	struct cgroup_names names;

	user_labels_decode(cursor_over(data, size, false), &own);
	try_as_time(text);
	try_as_conditions(text, &own);
	try_as_summary_name(text);
	cgroup_path_parse(text, &names);
	return 0;
}
