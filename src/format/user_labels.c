#include "format/user_labels.h"

#include <ctype.h>

#include "format/encode.h"

_Static_assert(MAX_USER_LABELS *(MAX_USER_KEY_LENGTH + MAX_USER_VALUE_LENGTH + 2) <
		       RECORD_MAX_SIZE - 32,
	       "the labels fit one record");

/* Prometheus' rule, which Pyroscope and Parca share. It keeps "__" for itself. */
static bool is_valid_key(const char *key)
{
	size_t length = 0;

	while (isalnum((uint8_t)key[length]) || key[length] == '_')
		length++;
	return length && !key[length] && length <= MAX_USER_KEY_LENGTH && !isdigit((uint8_t)*key) &&
	       !starts_with(key, "__");
}

bool user_labels_add(struct user_labels *labels, struct user_label label, struct reel_error *err)
{
	if (!is_valid_key(label.key)) {
		fail(err, REEL_INVALID, "'%.100s' is not a valid key", label.key);
		return advise(err,
			      "use up to %d letters, digits and underscores, and do not start with "
			      "a digit or with two underscores",
			      MAX_USER_KEY_LENGTH);
	}
	if (!*label.value || strlen(label.value) > MAX_USER_VALUE_LENGTH)
		return fail(err, REEL_INVALID, "the value of '%s' must have 1 to %d bytes",
			    label.key, MAX_USER_VALUE_LENGTH);
	for (size_t i = 0; i < labels->count; i++)
		if (strcmp(labels->items[i].key, label.key) == 0)
			return fail(err, REEL_INVALID, "the key '%s' is given twice", label.key);
	if (labels->count == MAX_USER_LABELS)
		return fail(err, REEL_INVALID, "there are more than %d labels", MAX_USER_LABELS);
	labels->items[labels->count++] = label;
	return true;
}

void put_user_labels_record(struct buffer *b, const struct user_labels *labels)
{
	size_t start = ext_record_begin(b, EXT_LABELS, 1);

	for (const struct user_label *label = labels->items; label < labels->items + labels->count;
	     label++) {
		put_bytes(b, label->key, strlen(label->key) + 1);
		put_bytes(b, label->value, strlen(label->value) + 1);
	}
	record_end(b, start);
}

void user_labels_decode(struct cursor body, struct user_labels *labels)
{
	struct user_label label;
	struct reel_error ignored;

	labels->count = 0;
	do {
		label.key = take_string(&body);
		label.value = take_string(&body);
	} while (user_labels_add(labels, label, &ignored));
}
