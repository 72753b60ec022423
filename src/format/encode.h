/* Records and strings to bytes, in the buffer's byte order. */
#pragma once

#include "base/buffer.h"
#include "format/sideband.h"

/* Put the body between these two. record_end pads to 8 bytes and sets the size; a record that has
 * grown too large for that fails the buffer. */
size_t record_begin(struct buffer *b, uint32_t type, uint16_t misc);
void record_end(struct buffer *b, size_t start);

/* What ends a kernel record other than a sample. The attr says which of the fields are put. */
struct sample_id {
	const struct perf_event_attr *attr;
	int32_t pid, tid, cpu;
	uint64_t time, id;
};

void put_sample_id(struct buffer *b, const struct sample_id *sample_id);

/* An MMAP2, or for the kernel (pid -1) an MMAP as perf writes it. */
void put_mmap_record(struct buffer *b, const struct mmap_record *mmap,
		     const struct sample_id *sample_id);
void put_comm_record(struct buffer *b, const struct comm_record *comm,
		     const struct sample_id *sample_id);
void put_task_record(struct buffer *b, enum record_type type, uint16_t misc,
		     const struct task_record *task, const struct sample_id *sample_id);
void put_ksymbol_record(struct buffer *b, const struct ksymbol_record *ksymbol,
			const struct sample_id *sample_id);
void put_lost_record(struct buffer *b, enum record_type type, uint64_t count,
		     const struct sample_id *sample_id);
void put_build_id_record(struct buffer *b, const struct build_id_record *entry);
void put_empty_record(struct buffer *b, enum record_type type);

/* Text in a record: a NUL, and zeros up to a multiple of 8 bytes. */
void put_padded_string(struct buffer *b, const char *text);
/* Text in a feature: its padded length, then the same. */
void put_feature_string(struct buffer *b, const char *text);
