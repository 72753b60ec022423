/* Decodes sideband records, which describe the processes and code that samples refer to. Strings
 * point into the record. A decoder returns false if the record is too short, or if a string in it
 * is unterminated. */
#pragma once

#include "base/build_id.h"
#include "format/record.h"

/* The offset of the 24 bytes in an MMAP2 that hold either a device and inode, or a build-id. */
enum { MMAP2_IDENTITY_OFFSET = 40, MMAP2_IDENTITY_SIZE = 24 };

/* MMAP or MMAP2. */
struct mmap_record {
	int32_t pid, tid; /* pid is -1 for the kernel and its modules */
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;   /* replaces the four fields above if its size is not 0 */
	uint32_t protection, flags; /* for MMAP, derived from misc */
	const char *path;
};

struct comm_record {
	int32_t pid, tid;
	bool is_exec;
	const char *name;
};

/* FORK or EXIT. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct ksymbol_record {
	uint64_t address;
	uint32_t length;
	uint16_t kind;
	bool removed;
	const char *name;
};

struct cgroup_record {
	uint64_t id;
	const char *path; /* from the root of the hierarchy that has the perf_event controller */
};

/* A BUILD_ID record, or an entry of that feature. */
struct build_id_record {
	int32_t pid;	  /* -1 for the host */
	uint16_t cpumode; /* PERF_RECORD_MISC_KERNEL, _USER... */
	struct build_id build_id;
	const char *path;
};

bool mmap_decode(const struct record *record, struct mmap_record *mmap);
/* Fills in the identity bytes of an MMAP2, and returns the flags that its misc field then needs. */
uint16_t mmap_encode_id(const struct build_id *id, uint8_t identity[MMAP2_IDENTITY_SIZE]);
/* Works around a kernel bug. After one event is given a mapping's build-id, the kernel leaves
 * MISC_MMAP_BUILD_ID set for the task's other events, although they get the device and inode.
 * Returns true for such a record. */
bool mmap_has_stale_build_id_flag(const struct record *record);
/* `bytes` points to the record or to a copy of it. */
void mmap_clear_stale_build_id_flag(const struct record *record, uint8_t *bytes);
bool comm_decode(const struct record *record, struct comm_record *comm);
bool task_decode(const struct record *record, struct task_record *task);
bool ksymbol_decode(const struct record *record, struct ksymbol_record *ksymbol);
bool cgroup_decode(const struct record *record, struct cgroup_record *cgroup);
bool build_id_decode(const struct record *record, struct build_id_record *entry);
/* Decodes the body of a BUILD_ID feature entry. The oldest recordings have no pid field. */
bool build_id_take(struct cursor *c, uint16_t misc, bool has_pid, struct build_id_record *entry);
/* LOST or LOST_SAMPLES. */
bool lost_decode(const struct record *record, uint64_t *count);
