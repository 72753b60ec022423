/* The labels of `record --label`. An EXT_LABELS record has each key and value as a C string. */
#pragma once

#include "format/ext_record.h"

/* All of them fit in one record. */
enum { MAX_USER_LABELS = 32, MAX_USER_KEY_LENGTH = 63, MAX_USER_VALUE_LENGTH = 1024 };

struct user_label {
	const char *key, *value;
};

/* Zeroed means none. */
struct user_labels {
	struct user_label items[MAX_USER_LABELS];
	size_t count;
};

/* Borrows the strings. Fails if the label is malformed, repeated, or one too many. */
bool user_labels_add(struct user_labels *labels, struct user_label label, struct reel_error *err);

void put_user_labels_record(struct buffer *b, const struct user_labels *labels);
/* Takes the record's body, into which the strings then point. It stops at an invalid label. */
void user_labels_decode(struct cursor body, struct user_labels *labels);
