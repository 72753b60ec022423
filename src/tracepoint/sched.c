#include "tracepoint/sched.h"

#define AT(member) offsetof(struct sched_format, member)

static const char *const kind_names[] = {
	[SCHED_KIND_SWITCH] = "sched_switch",	     [SCHED_KIND_WAKING] = "sched_waking",
	[SCHED_KIND_WAKEUP] = "sched_wakeup",	     [SCHED_KIND_WAKEUP_NEW] = "sched_wakeup_new",
	[SCHED_KIND_MIGRATE] = "sched_migrate_task", [SCHED_KIND_RUNTIME] = "sched_stat_runtime",
	[SCHED_KIND_FORK] = "sched_process_fork",
};

static const struct {
	const char *name;
	size_t offset;
} field_places[] = {
	{ "common_flags", AT(common_flags) },
	{ "common_pid", AT(common_pid) },
	{ "comm", AT(comm) },
	{ "prev_comm", AT(comm) },
	{ "parent_comm", AT(comm) },
	{ "pid", AT(pid) },
	{ "prev_pid", AT(pid) },
	{ "parent_pid", AT(pid) },
	{ "prio", AT(prio) },
	{ "prev_prio", AT(prio) },
	{ "next_comm", AT(next_comm) },
	{ "child_comm", AT(next_comm) },
	{ "next_pid", AT(next_pid) },
	{ "child_pid", AT(next_pid) },
	{ "next_prio", AT(next_prio) },
	{ "prev_state", AT(state) },
	{ "target_cpu", AT(cpu) },
	{ "dest_cpu", AT(cpu) },
	{ "orig_cpu", AT(orig_cpu) },
	{ "runtime", AT(runtime) },
};

struct sched_format sched_format_of(const struct tracepoint *tracepoint)
{
	struct sched_format format = { 0 };

	if (!tracepoint || strcmp(tracepoint->system, "sched") != 0)
		return format;
	for (enum sched_kind kind = SCHED_KIND_SWITCH; kind < ARRAY_SIZE(kind_names); kind++)
		if (strcmp(tracepoint->name, kind_names[kind]) == 0)
			format.kind = kind;
	for (size_t i = 0; i < tracepoint->field_count; i++)
		for (size_t place = 0; place < ARRAY_SIZE(field_places); place++)
			if (strcmp(tracepoint->fields[i].name, field_places[place].name) == 0)
				memcpy((char *)&format + field_places[place].offset,
				       &tracepoint->fields[i], sizeof(struct field));
	if (!format.pid.number_size)
		format.kind = SCHED_KIND_NONE;
	return format;
}
