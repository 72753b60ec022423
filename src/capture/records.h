/* Iterates over a buffer of trusted records, which the kernel or the recorder produced. */
#pragma once

#include "format/record.h"

/* The type of a record that never leaves the recorder; see stage/corrections.h. */
#define RECORD_CORRECTION UINT32_MAX

/* The address of the MMAP2 that names a process's JIT files in the store. Nothing can map it. */
#define JIT_MARKER_ADDRESS 0xfff

/* Returns the record at `offset`, or a record of size 0 at the end of the buffer. */
static inline struct record record_in(const uint8_t *run, size_t run_size, size_t offset)
{
	struct record record = offset < run_size ? record_at(run + offset) : (struct record){ 0 };

	record.offset = offset;
	return record;
}

#define records_for(name, run, run_size)                                     \
	for (struct record(name) = record_in(run, run_size, 0); (name).size; \
	     (name) = record_in(run, run_size, (name).offset + (name).size))

/* Returns the record's bytes as writable. The caller must own the buffer. */
static inline uint8_t *record_editable(const struct record *record)
{
	return (uint8_t *)record->bytes;
}
