#include "format/build_id_set.h"

#include "base/buffer.h"
#include "base/kernel_names.h"

bool build_id_set_add(struct build_id_set *set, const struct build_id_record *entry,
		      struct reel_error *err)
{
	SCOPED_BUFFER key = { 0 };
	struct build_id_record kept = *entry;

	put_u32(&key, entry->pid);
	put_bytes(&key, entry->build_id.bytes, sizeof entry->build_id.bytes);
	size_t path_at = key.size;
	put_text(&key, entry->path);

	if (key.failed || !array_reserve(set, set->count + 1))
		return fail_no_memory(err);
	uint32_t number = intern_add(&set->seen, key.data, key.size);
	if (number == INTERN_NONE)
		return fail_no_memory(err);
	kept.path = (const char *)intern_bytes(&set->seen, number) + path_at;
	if (number == set->count)
		set->items[set->count++] = kept;
	return true;
}

bool build_id_set_add_mapping(struct build_id_set *set, const struct record *mmap2,
			      struct reel_error *err)
{
	struct mmap_record mmap;

	if (!(mmap2->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || !mmap_decode(mmap2, &mmap) ||
	    !mmap.build_id.size)
		return true;
	struct build_id_record entry = {
		.pid = -1,
		.cpumode = mmap2->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.build_id = mmap.build_id,
		/* The kernel's mmap path has a symbol appended, such as _text. */
		.path = mmap_path_is_kernel_image(mmap.path) ? KERNEL_DSO_NAME : mmap.path,
	};
	if (is_compat_vdso(mmap.path, mmap.start))
		entry.path = COMPAT_VDSO_NAME;
	return build_id_set_add(set, &entry, err);
}

void build_id_set_free(struct build_id_set *set)
{
	array_free(set);
	intern_free(&set->seen);
}
