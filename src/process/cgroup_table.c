#include "process/cgroup_table.h"

#include "process/cgroup_path.h"

static const char *place_name(char **room, const char *name)
{
	char *copy = *room;

	*room = stpcpy(copy, name) + 1;
	return *name ? copy : NULL;
}

static struct cgroup *new_cgroup(const struct cgroup_record *record)
{
	struct cgroup_names names;

	cgroup_path_parse(record->path, &names);
	struct cgroup *cgroup =
		malloc(sizeof *cgroup + strlen(record->path) + 1 + strlen(names.container) + 1 +
		       strlen(names.pod) + 1 + strlen(names.unit) + 1);

	if (!cgroup)
		return NULL;
	char *room = (char *)(cgroup + 1);

	cgroup->id = record->id;
	cgroup->path = place_name(&room, record->path) ?: "";
	cgroup->container = place_name(&room, names.container);
	cgroup->pod = place_name(&room, names.pod);
	cgroup->unit = place_name(&room, names.unit);
	return cgroup;
}

bool cgroup_table_apply(struct cgroup_table *table, const struct record *record,
			struct reel_error *err)
{
	struct cgroup_record decoded;

	if (!cgroup_decode(record, &decoded))
		return fail_corrupt(err, record->offset,
				    "a CGROUP record ends before its path does");
	union map_value *slot = map_insert(&table->by_id, decoded.id);

	if (slot && (slot->pointer || (slot->pointer = new_cgroup(&decoded))))
		return true;
	map_remove(&table->by_id, decoded.id);
	return fail_no_memory(err);
}

const struct cgroup *cgroup_table_find(const struct cgroup_table *table, uint64_t id)
{
	static const struct cgroup unknown = { .path = UNKNOWN_CGROUP };

	return map_pointer(&table->by_id, id) ?: &unknown;
}

void cgroup_table_remove(struct cgroup_table *table, uint64_t id)
{
	free(map_pointer(&table->by_id, id));
	map_remove(&table->by_id, id);
	map_shrink(&table->by_id);
}

void cgroup_table_replay(const struct cgroup_table *table, const struct sample_id *sample_id,
			 struct buffer *out)
{
	map_for (entry, &table->by_id) {
		const struct cgroup *cgroup = entry->value.pointer;

		put_cgroup_record(out,
				  &(struct cgroup_record){ .id = cgroup->id, .path = cgroup->path },
				  sample_id);
	}
}

void cgroup_table_free(struct cgroup_table *table)
{
	map_for (entry, &table->by_id)
		free(entry->value.pointer);
	map_free(&table->by_id);
}
