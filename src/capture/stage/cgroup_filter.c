#include "capture/stage/cgroup_filter.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/lock.h"

void cgroup_filter_init(struct cgroup_filter *filter, const struct event_target *target,
			size_t event_count)
{
	*filter = (struct cgroup_filter){ .names = target->options->cgroups,
					  .lock = PTHREAD_MUTEX_INITIALIZER };
	for (size_t event = 0; event < event_count; event++)
		if (target_cgroup(target, event) < 0)
			filter->names = NULL;
}

void cgroup_filter_free(struct cgroup_filter *filter)
{
	map_free(&filter->sampled);
}

/* Each line of /proc/PID/cgroup is ID:CONTROLLERS:PATH. The perf_event controller is in a v1
 * hierarchy if one lists it, and otherwise in v2, which lists none. */
static const char *perf_event_cgroup(char *text)
{
	const char *unified = NULL;

	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");

		if (line && strstr(controllers, "perf_event"))
			return line;
		if (line && !*controllers)
			unified = line;
	}
	return unified;
}

/* The name is relative to the root, with or without slashes at its ends. */
static bool is_below(const char *path, const char *name, size_t length)
{
	for (; length && *name == '/'; length--)
		name++;
	while (length && name[length - 1] == '/')
		length--;
	path += *path == '/';
	return !length || (strncmp(path, name, length) == 0 && strchr("/", path[length]));
}

bool cgroup_filter_admits(const struct cgroup_filter *filter, int32_t pid)
{
	SCOPED_BUFFER text = { 0 };
	const char *names = filter->names, *cgroup;
	char path[32];

	if (!names)
		return true;
	snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
	if (!read_file(AT_FDCWD, path, &text) || !*buffer_string(&text) ||
	    !(cgroup = perf_event_cgroup((char *)text.data)))
		return false;
	do {
		size_t length = strcspn(names, ",");

		if (is_below(cgroup, names, length))
			return true;
		names += length;
	} while (*names++);
	return false;
}

bool cgroup_filter_add_sampled(struct cgroup_filter *filter, int32_t pid)
{
	GUARD(&filter->lock);
	return map_insert(&filter->sampled, (uint32_t)pid);
}

struct map cgroup_filter_take_sampled(struct cgroup_filter *filter)
{
	GUARD(&filter->lock);
	struct map sampled = filter->sampled;

	filter->sampled = (struct map){ 0 };
	return sampled;
}
