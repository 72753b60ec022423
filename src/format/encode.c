#include "format/encode.h"

#include <sys/mman.h>

enum { BUILD_ID_HAS_SIZE = 1 << 15 };

size_t record_begin(struct buffer *b, uint32_t type, uint16_t misc)
{
	size_t start = b->size;

	put_u32(b, type);
	put_u16(b, misc);
	put_u16(b, 0);
	return start;
}

void record_end(struct buffer *b, size_t start)
{
	put_repeated(b, 0, -(b->size - start) % 8);
	b->failed |= b->size - start > RECORD_MAX_SIZE;
	if (!b->failed)
		store_u16(b->data + start + 6, b->size - start, b->swap);
}

void put_padded_string(struct buffer *b, const char *text)
{
	put_text(b, text);
	put_repeated(b, 0, 8 - strlen(text) % 8);
}

void put_feature_string(struct buffer *b, const char *text)
{
	put_u32(b, align_up(strlen(text) + 1, 8));
	put_padded_string(b, text);
}

void put_sample_id(struct buffer *b, const struct sample_id *sample_id)
{
	uint64_t fields = sample_id->attr->sample_id_all ? sample_id->attr->sample_type : 0;

	if (fields & PERF_SAMPLE_TID) {
		put_u32(b, sample_id->pid);
		put_u32(b, sample_id->tid);
	}
	if (fields & PERF_SAMPLE_TIME)
		put_u64(b, sample_id->time);
	if (fields & PERF_SAMPLE_ID)
		put_u64(b, sample_id->id);
	if (fields & PERF_SAMPLE_STREAM_ID)
		put_u64(b, sample_id->id);
	if (fields & PERF_SAMPLE_CPU) {
		put_u32(b, sample_id->cpu);
		put_u32(b, 0);
	}
	if (fields & PERF_SAMPLE_IDENTIFIER)
		put_u64(b, sample_id->id);
}

static void end_with_sample_id(struct buffer *b, size_t start, const struct sample_id *sample_id)
{
	put_sample_id(b, sample_id);
	record_end(b, start);
}

static void put_file_identity(struct buffer *b, const struct mmap_record *mmap)
{
	if (mmap->build_id.size) {
		uint8_t identity[MMAP2_IDENTITY_SIZE];

		mmap_encode_id(&mmap->build_id, identity);
		put_bytes(b, identity, sizeof identity);
	} else {
		put_u32(b, mmap->major);
		put_u32(b, mmap->minor);
		put_u64(b, mmap->inode);
		put_u64(b, mmap->generation);
	}
}

void put_mmap_record(struct buffer *b, const struct mmap_record *mmap,
		     const struct sample_id *sample_id)
{
	bool is_kernel = mmap->pid == -1;
	uint16_t user_misc =
		PERF_RECORD_MISC_USER |
		(mmap->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
		(is_gnu_build_id(&mmap->build_id) ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	size_t start = is_kernel ? record_begin(b, RECORD_MMAP, PERF_RECORD_MISC_KERNEL)
				 : record_begin(b, RECORD_MMAP2, user_misc);

	put_u32(b, mmap->pid);
	put_u32(b, mmap->tid);
	put_u64(b, mmap->start);
	put_u64(b, mmap->length);
	put_u64(b, mmap->file_offset);
	if (!is_kernel) {
		put_file_identity(b, mmap);
		put_u32(b, mmap->protection);
		put_u32(b, mmap->flags);
	}
	put_padded_string(b, mmap->path);
	end_with_sample_id(b, start, sample_id);
}

void put_comm_record(struct buffer *b, const struct comm_record *comm,
		     const struct sample_id *sample_id)
{
	size_t start = record_begin(b, RECORD_COMM, comm->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	put_u32(b, comm->pid);
	put_u32(b, comm->tid);
	put_padded_string(b, comm->name);
	end_with_sample_id(b, start, sample_id);
}

void put_task_record(struct buffer *b, enum record_type type, uint16_t misc,
		     const struct task_record *task, const struct sample_id *sample_id)
{
	size_t start = record_begin(b, type, misc);

	put_u32(b, task->pid);
	put_u32(b, task->parent_pid);
	put_u32(b, task->tid);
	put_u32(b, task->parent_tid);
	put_u64(b, task->time);
	end_with_sample_id(b, start, sample_id);
}

void put_ksymbol_record(struct buffer *b, const struct ksymbol_record *ksymbol,
			const struct sample_id *sample_id)
{
	size_t start = record_begin(b, RECORD_KSYMBOL, 0);

	put_u64(b, ksymbol->address);
	put_u32(b, ksymbol->length);
	put_u16(b, ksymbol->kind);
	put_u16(b, ksymbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
	put_padded_string(b, ksymbol->name);
	end_with_sample_id(b, start, sample_id);
}

void put_cgroup_record(struct buffer *b, const struct cgroup_record *cgroup,
		       const struct sample_id *sample_id)
{
	size_t start = record_begin(b, RECORD_CGROUP, 0);

	put_u64(b, cgroup->id);
	put_padded_string(b, cgroup->path);
	put_sample_id(b, sample_id);
	record_end(b, start);
}

void put_lost_record(struct buffer *b, enum record_type type, uint64_t count,
		     const struct sample_id *sample_id)
{
	size_t start = record_begin(b, type, 0);

	if (type == RECORD_LOST)
		put_u64(b, sample_id->id);
	put_u64(b, count);
	end_with_sample_id(b, start, sample_id);
}

void put_build_id_record(struct buffer *b, const struct build_id_record *entry)
{
	size_t start = record_begin(b, RECORD_BUILD_ID, entry->cpumode | BUILD_ID_HAS_SIZE);

	put_u32(b, entry->pid);
	put_bytes(b, entry->build_id.bytes, sizeof entry->build_id.bytes);
	put_u8(b, entry->build_id.size);
	put_repeated(b, 0, 3);
	put_padded_string(b, entry->path);
	record_end(b, start);
}

void put_empty_record(struct buffer *b, enum record_type type)
{
	record_end(b, record_begin(b, type, 0));
}
