/* The records that describe what samples refer to. Texts point into the record. A decoder is false
 * if the record is too short, or a text in it has no end. */
#pragma once

#include "base/build_id.h"
#include "format/record.h"

/* Of the 24 bytes in an MMAP2 that hold a device and an inode, or a build-id. */
enum { MMAP2_IDENTITY_OFFSET = 40 };

/* MMAP or MMAP2. */
struct mmap_record {
	int32_t pid, tid; /* pid is -1 for the kernel and its modules */
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;   /* in place of the four above, if its size is not 0 */
	uint32_t protection, flags; /* for MMAP, made from misc */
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

/* A BUILD_ID record, or an entry of that feature. */
struct build_id_record {
	int32_t pid;	  /* -1 for the host */
	uint16_t cpumode; /* PERF_RECORD_MISC_KERNEL, _USER... */
	struct build_id build_id;
	const char *path;
};

bool mmap_decode(const struct record *record, struct mmap_record *mmap);
/* Once one event has been given a mapping's build-id, the kernel leaves that flag on for the others
 * that watch the task, though they get its device and inode. True for such a record. */
bool mmap_has_false_flag(const struct record *record);
/* `bytes` are the record's, or a copy of them. */
void mmap_clear_false_flag(const struct record *record, uint8_t *bytes);
bool comm_decode(const struct record *record, struct comm_record *comm);
bool task_decode(const struct record *record, struct task_record *task);
bool ksymbol_decode(const struct record *record, struct ksymbol_record *ksymbol);
bool build_id_decode(const struct record *record, struct build_id_record *entry);
/* The same, from an entry's body. The oldest recordings have no pid in it. */
bool build_id_take(struct cursor *c, uint16_t misc, bool has_pid, struct build_id_record *entry);
/* LOST or LOST_SAMPLES. */
bool lost_decode(const struct record *record, uint64_t *count);
