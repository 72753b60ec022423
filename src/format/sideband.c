#include "format/sideband.h"

#include <sys/mman.h>

enum { BUILD_ID_HAS_SIZE = 1 << 15, BUILD_ID_FIELD_SIZE = 24, MAJOR_BITS = 12, MINOR_BITS = 20 };

/* perf would refuse a binary that lacks its recorded build-id. So a content id goes where the
 * device and inode would be, which perf only compares, after four bytes that no major number can
 * have. */
#define CONTENT_ID_MARK "PERF"

static struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	struct build_id id = { .size = bytes ? MIN(size, (size_t)BUILD_ID_MAX_SIZE) : 0 };

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* A build-id field is a size, three zero bytes, the id, and zero padding. */
static bool can_be_build_id(const uint8_t *identity)
{
	static const uint8_t zeros[BUILD_ID_MAX_SIZE];
	size_t size = identity[0];

	return size && size <= BUILD_ID_MAX_SIZE && memcmp(identity + 1, zeros, 3) == 0 &&
	       memcmp(identity + 4 + size, zeros, BUILD_ID_MAX_SIZE - size) == 0;
}

static bool can_be_inode(const uint8_t *identity, bool swap)
{
	return !(load_u32(identity, swap) >> MAJOR_BITS) &&
	       !(load_u32(identity + 4, swap) >> MINOR_BITS) &&
	       load_u64(identity + 16, swap) <= UINT32_MAX;
}

bool mmap_has_stale_build_id_flag(const struct record *record)
{
	if (record->type != RECORD_MMAP2 || !(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) ||
	    record->size < MMAP2_IDENTITY_OFFSET + BUILD_ID_FIELD_SIZE)
		return false;
	const uint8_t *identity = record->bytes + MMAP2_IDENTITY_OFFSET;

	return !can_be_build_id(identity) && can_be_inode(identity, record->swap);
}

void mmap_clear_stale_build_id_flag(const struct record *record, uint8_t *bytes)
{
	store_u16(bytes + 4, record->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID, record->swap);
}

uint16_t mmap_encode_id(const struct build_id *id, uint8_t identity[MMAP2_IDENTITY_SIZE])
{
	const uint8_t size[4] = { id->size };

	// NOLINTNEXTLINE(bugprone-not-null-terminated-result): the mark is four bytes, not a string
	memcpy(identity, is_content_id(id) ? (const void *)CONTENT_ID_MARK : size, 4);
	memcpy(identity + 4, id->bytes, sizeof id->bytes);
	return is_content_id(id) ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID;
}

static bool sees_content_id(const struct cursor *c)
{
	return cursor_left(c) >= 8 &&
	       memcmp(c->data + c->at, CONTENT_ID_MARK CONTENT_ID_PREFIX, 8) == 0;
}

static void take_file_identity(struct cursor *c, const struct record *record,
			       struct mmap_record *mmap)
{
	if (sees_content_id(c)) {
		take_bytes(c, 4);
		mmap->build_id = build_id_from(take_bytes(c, BUILD_ID_MAX_SIZE), BUILD_ID_MAX_SIZE);
	} else if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID &&
		   !mmap_has_stale_build_id_flag(record)) {
		uint8_t size = take_u8(c);

		take_bytes(c, 3);
		mmap->build_id = build_id_from(take_bytes(c, BUILD_ID_MAX_SIZE), size);
	} else {
		mmap->major = take_u32(c);
		mmap->minor = take_u32(c);
		mmap->inode = take_u64(c);
		mmap->generation = take_u64(c);
	}
}

bool mmap_decode(const struct record *record, struct mmap_record *mmap)
{
	struct cursor c = record_body(record);

	*mmap = (struct mmap_record){ .pid = take_u32(&c) };
	mmap->tid = take_u32(&c);
	mmap->start = take_u64(&c);
	mmap->length = take_u64(&c);
	mmap->file_offset = take_u64(&c);
	if (record->type == RECORD_MMAP2) {
		take_file_identity(&c, record, mmap);
		mmap->protection = take_u32(&c);
		mmap->flags = take_u32(&c);
	} else {
		bool is_data = record->misc & PERF_RECORD_MISC_MMAP_DATA;

		mmap->protection = is_data ? PROT_READ : PROT_READ | PROT_EXEC;
		mmap->flags = MAP_PRIVATE;
	}
	mmap->path = take_string(&c);
	return !c.failed;
}

bool comm_decode(const struct record *record, struct comm_record *comm)
{
	struct cursor c = record_body(record);

	comm->pid = take_u32(&c);
	comm->tid = take_u32(&c);
	comm->is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	comm->name = take_string(&c);
	return !c.failed;
}

bool task_decode(const struct record *record, struct task_record *task)
{
	struct cursor c = record_body(record);

	task->pid = take_u32(&c);
	task->parent_pid = take_u32(&c);
	task->tid = take_u32(&c);
	task->parent_tid = take_u32(&c);
	task->time = take_u64(&c);
	return !c.failed;
}

bool cgroup_decode(const struct record *record, struct cgroup_record *cgroup)
{
	struct cursor c = record_body(record);

	cgroup->id = take_u64(&c);
	cgroup->path = take_string(&c);
	return !c.failed;
}

bool ksymbol_decode(const struct record *record, struct ksymbol_record *ksymbol)
{
	struct cursor c = record_body(record);

	ksymbol->address = take_u64(&c);
	ksymbol->length = take_u32(&c);
	ksymbol->kind = take_u16(&c);
	ksymbol->removed = take_u16(&c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ksymbol->name = take_string(&c);
	return !c.failed;
}

bool build_id_take(struct cursor *c, uint16_t misc, bool has_pid, struct build_id_record *entry)
{
	entry->cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	entry->pid = has_pid ? (int32_t)take_u32(c) : -1;
	const uint8_t *field = take_bytes(c, BUILD_ID_FIELD_SIZE);
	bool has_size = field && misc & BUILD_ID_HAS_SIZE;

	entry->build_id = build_id_from(field, has_size ? field[BUILD_ID_MAX_SIZE] : SIZE_MAX);
	entry->path = take_string(c);
	return !c->failed;
}

bool build_id_decode(const struct record *record, struct build_id_record *entry)
{
	struct cursor c = record_body(record);

	return build_id_take(&c, record->misc, true, entry);
}

bool lost_decode(const struct record *record, uint64_t *count)
{
	struct cursor c = record_body(record);

	if (record->type == RECORD_LOST)
		take_u64(&c);
	*count = take_u64(&c);
	return !c.failed;
}
