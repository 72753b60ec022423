/* Encodes records and strings, in the buffer's byte order. */
#pragma once

#include "base/buffer.h"
#include "format/sideband.h"

/* Append the body between these two calls. record_end pads the record to 8 bytes and sets its size.
 * If the size does not fit in 16 bits, it marks the buffer as failed. */
size_t record_begin(struct buffer *b, uint32_t type, uint16_t misc);
void record_end(struct buffer *b, size_t start);

/* The kernel's struct sample_id, which ends every kernel record except samples. The attr selects
 * the fields that are written. */
struct sample_id {
	const struct perf_event_attr *attr;
	int32_t pid, tid, cpu;
	uint64_t time, id;
};

void put_sample_id(struct buffer *b, const struct sample_id *sample_id);

/* Appends an MMAP2, or for the kernel (pid -1) an MMAP, as perf does. */
void put_mmap_record(struct buffer *b, const struct mmap_record *mmap,
		     const struct sample_id *sample_id);
void put_comm_record(struct buffer *b, const struct comm_record *comm,
		     const struct sample_id *sample_id);
void put_task_record(struct buffer *b, enum record_type type, uint16_t misc,
		     const struct task_record *task, const struct sample_id *sample_id);
void put_ksymbol_record(struct buffer *b, const struct ksymbol_record *ksymbol,
			const struct sample_id *sample_id);
void put_cgroup_record(struct buffer *b, const struct cgroup_record *cgroup,
		       const struct sample_id *sample_id);
void put_lost_record(struct buffer *b, enum record_type type, uint64_t count,
		     const struct sample_id *sample_id);
void put_build_id_record(struct buffer *b, const struct build_id_record *entry);
void put_empty_record(struct buffer *b, enum record_type type);

/* Appends a record string: NUL-terminated, and zero-padded to a multiple of 8 bytes. */
void put_padded_string(struct buffer *b, const char *text);
/* Appends a feature string: its padded length as a u32, then the padded string. */
void put_feature_string(struct buffer *b, const char *text);
