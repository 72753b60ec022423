/* Writes perf.data one record at a time, by combining the compressor and a container. All input is
 * in the output's byte order, except ids. */
#pragma once

#include "stream/write/container.h"

struct writer;

struct writer_options {
	struct container_options container;
	size_t block_size; /* the maximum input of one zstd frame; 0 is the default */
	unsigned workers;  /* threads that compress and write; 0 uses the caller's */
};

struct writer *writer_open(const struct writer_options *options, struct reel_error *err);
/* Each waits until earlier records are written, then calls the container_* function of its name. */
bool writer_add_event(struct writer *writer, const void *attr, size_t attr_size,
		      const uint64_t *ids, size_t id_count, struct reel_error *err);
bool writer_replace_ids(struct writer *writer, size_t index, const uint64_t *ids, size_t id_count,
			struct reel_error *err);
bool writer_add_feature(struct writer *writer, enum feature feature, const void *bytes, size_t size,
			struct reel_error *err);
bool writer_add_build_id(struct writer *writer, const struct build_id_record *entry,
			 struct reel_error *err);
bool writer_expect_aux(struct writer *writer, struct reel_error *err);
/* Uses the record's type, bytes, size and payload_size. AUXTRACE records are indexed. */
bool writer_add_record(struct writer *writer, const struct record *record, struct reel_error *err);
bool writer_finish(struct writer *writer, struct reel_error *err);
/* Accepts NULL. The fd stays open. */
void writer_free(struct writer *writer);
