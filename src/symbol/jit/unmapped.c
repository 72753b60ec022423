#include "symbol/jit/unmapped.h"

#include "base/buffer.h"
#include "base/lock.h"
#include "symbol/jit/files.h"

void unmapped_jits_add(struct unmapped_jits *jits, int32_t pid, enum jit_runtime runtime)
{
	GUARD(&jits->lock);
	union map_value *entry = map_insert(&jits->runtime_by_pid, (uint32_t)pid);

	if (entry)
		entry->number = MAX(entry->number, runtime);
}

static void warn_of_runtime(const struct map *by_pid, enum jit_runtime runtime,
			    const struct notices *notices)
{
	SCOPED_BUFFER others = { 0 };
	int32_t lowest = INT32_MAX;
	size_t count = 0;

	map_for (entry, by_pid)
		if (entry->value.number == runtime) {
			lowest = MIN(lowest, (int32_t)entry->key);
			count++;
		}
	if (count > 1)
		put_format(&others, " (and of %zu more)", count - 1);
	if (count)
		notify(notices, NOTICE_WARNING,
		       "the JIT code of %s%sprocess %d%s has no names, because there is no %s; %s",
		       runtime ? jit_runtimes[runtime].name : "", runtime ? " " : "", lowest,
		       buffer_string(&others), jit_map_path(lowest).text,
		       jit_runtimes[runtime].naming_remedy);
}

void unmapped_jits_warn(struct unmapped_jits *jits, const struct notices *notices)
{
	GUARD(&jits->lock);

	for (enum jit_runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
		warn_of_runtime(&jits->runtime_by_pid, runtime, notices);
}
