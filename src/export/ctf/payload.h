/* The fields of CTF events, with perf's names and types. Each kind's TSDL declaration is next to
 * its encoder, because the two must agree. */
#pragma once

#include "analysis/sample.h"
#include "export/ctf/tsdl.h"

struct sample_class {
	uint32_t id;
	uint64_t sample_type;
	bool is_bpf_output;
	const struct field *fields; /* of its tracepoint */
	size_t field_count;
};

bool sample_class_declare(struct sample_class *class, const struct stream_event *event,
			  struct intern *classes, struct reel_error *err);
void put_sample_payload(struct buffer *b, const struct sample_class *class,
			const struct resolved_sample *sample, const struct sample *fields);

/* perf_comm, perf_exit, perf_fork, perf_mmap and perf_mmap2. */
struct sideband_classes {
	uint32_t id_by_type[RECORD_MMAP2 + 1];
};

bool sideband_classes_declare(struct sideband_classes *sideband, struct intern *classes,
			      struct reel_error *err);
/* Returns false if the record is of another type, or is damaged. */
bool put_sideband_payload(struct buffer *b, const struct record *record);
