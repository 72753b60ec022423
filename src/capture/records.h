/* Walks a run of records that the kernel or we made. */
#pragma once

#include "format/record.h"

/* The record at this offset of the run, or one of size 0 at its end. */
static inline struct record record_in(const uint8_t *run, size_t run_size, size_t offset)
{
	struct record record = offset < run_size ? record_at(run + offset) : (struct record){ 0 };

	record.offset = offset;
	return record;
}

#define records_for(name, run, run_size)                                     \
	for (struct record(name) = record_in(run, run_size, 0); (name).size; \
	     (name) = record_in(run, run_size, (name).offset + (name).size))

/* The same bytes, for a caller that owns the run. */
static inline uint8_t *record_editable(const struct record *record)
{
	return (uint8_t *)record->bytes;
}
