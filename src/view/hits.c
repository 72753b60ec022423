#include "view/hits.h"

#include "base/kernel_names.h"
#include "format/sample.h"

void hits_init(struct dso_hits *hits)
{
	*hits = (struct dso_hits){ 0 };
	process_table_init(&hits->table, NULL);
}

void hits_free(struct dso_hits *hits)
{
	process_table_free(&hits->table);
	intern_free(&hits->ids);
	intern_free(&hits->paths);
}

static bool add_address(struct dso_hits *hits, const struct address_space *maps, uint64_t address)
{
	const struct mapping *mapping = address_space_find(maps, address)
						?: address_space_find(hits->table.kernel, address);
	struct mapped_file *file = mapping ? mapping->file : NULL;

	if (!file || file->has_hits)
		return true;
	file->has_hits = true;
	hits->in_kernel |= file->kind == MAPPED_KERNEL;
	if (file->recorded_id.size)
		return intern_add(&hits->ids, file->recorded_id.bytes, BUILD_ID_MAX_SIZE) !=
		       INTERN_NONE;
	return intern_string(&hits->paths, file->path);
}

static bool add_sample(struct dso_hits *hits, const struct sample *sample)
{
	const struct address_space *maps = process_table_maps(&hits->table, sample->pid);
	bool ok = add_address(hits, maps, sample->ip);

	for (size_t i = 0; ok && i < sample->callchain.count; i++) {
		uint64_t address = u64_at(&sample->callchain, i);

		ok = address >= PERF_CONTEXT_MAX || add_address(hits, maps, address);
	}
	return ok;
}

bool hits_add(struct dso_hits *hits, const struct record *record, struct reel_error *err)
{
	struct sample sample;

	if (record->type == RECORD_SAMPLE)
		return !sample_decode(record, &sample) || add_sample(hits, &sample) ||
		       fail_no_memory(err);
	if (record->type == RECORD_EXIT)
		process_table_reap(&hits->table, process_reap_cutoff(record->time));
	return process_table_apply(&hits->table, record, err) || err->status == REEL_CORRUPT;
}

bool hits_include(const struct dso_hits *hits, const struct build_id_record *entry)
{
	return intern_find(&hits->ids, entry->build_id.bytes, BUILD_ID_MAX_SIZE) != INTERN_NONE ||
	       intern_find(&hits->paths, entry->path, strlen(entry->path)) != INTERN_NONE ||
	       (hits->in_kernel && entry->cpumode == PERF_RECORD_MISC_KERNEL &&
		build_id_path_is_kernel_image(entry->path));
}
