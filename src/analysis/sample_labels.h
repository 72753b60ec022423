/* The labels of a recording's samples. sample_labels.c has the one table of them. */
#pragma once

#include "format/metadata.h"
#include "profile/labels.h"

struct resolved_sample;
struct sample_details;

/* A choice of labels. */
typedef uint32_t label_mask;

/* The user's own labels all share one bit: they are the same throughout a recording. */
label_mask label_mask_of(const char *key);
bool label_is_built_in(const char *key);
/* The labels that say where a sample was taken: cmdline, host, cgroup, what that gives, and the
 * user's own.
 */
label_mask place_labels(void);
bool labels_need_cgroups(label_mask mask);

/* The labels that all the samples of a recording share. Zeroed means none. */
struct recording_labels {
	const char *host;
	struct user_labels own;
	struct arena strings;
};

/* False when memory runs out. */
bool recording_labels_init(struct recording_labels *labels, const struct metadata *metadata);
void recording_labels_free(struct recording_labels *labels);

/* Adds the keys that the recording's samples can have. False when memory runs out. */
bool add_label_keys(struct intern *keys, const struct metadata *metadata);

/* Returns how many of the chosen labels the sample has. They borrow its strings. The trace label is
 * sample->text, which the caller has made with put_trace_label. */
size_t sample_labels(const struct resolved_sample *sample, label_mask mask,
		     struct label labels[static MAX_LABELS]);
void put_trace_label(struct buffer *out, const struct resolved_sample *sample,
		     const struct sample_details *details);
