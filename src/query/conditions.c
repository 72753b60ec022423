#include "query/conditions.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/buffer.h"

static const char *own_text(struct conditions *conditions, const void *text, size_t size)
{
	uint32_t id = intern_add(&conditions->strings, text, size);

	return id == INTERN_NONE ? NULL : intern_bytes(&conditions->strings, id);
}

/* A condition goes after the others since `first` that it is an alternative to, or else last. */
static bool insert_condition(struct conditions *conditions, size_t first,
			     struct label_condition condition)
{
	size_t count = conditions->list.count, at = count;

	if (!condition.key || !condition.glob || !array_push(&conditions->list, condition))
		return false;
	struct label_condition *list = conditions->list.items;

	for (size_t i = first; i < count && !condition.is_negated; i++)
		if (list[i].key == condition.key && !list[i].is_negated) {
			condition.is_alternative = true;
			at = i + 1;
		}
	memmove(&list[at + 1], &list[at], (count - at) * sizeof *list);
	list[at] = condition;
	return true;
}

/* A summary has only the printable form of a value, so that form is what a glob is matched against.
 * Its backslashes must not escape what follows them. */
static const char *own_glob(struct conditions *conditions, const char *text)
{
	SCOPED_BUFFER glob = { 0 };

	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		length = utf8_length(text, left);
		if (length && !utf8_is_control((const uint8_t *)text)) {
			put_bytes(&glob, text, length);
			continue;
		}
		put_u8(&glob, '\\');
		put_printable(&glob, text, length = 1);
	}
	const char *whole = buffer_string(&glob);

	return glob.failed ? NULL : own_text(conditions, whole, glob.size);
}

static bool add_condition(struct conditions *conditions, size_t first, const char *text,
			  struct reel_error *err)
{
	const char *equals = strchr(text, '=');
	bool is_negated = equals && equals > text && equals[-1] == '!';

	if (!equals || equals - is_negated == text) {
		fail(err, REEL_INVALID, "--where: '%s' is not KEY=GLOB or KEY!=GLOB", text);
		return advise(err, "for example, --where 'unit=nginx*'");
	}
	const struct label_condition condition = {
		.key = own_text(conditions, text, equals - is_negated - text),
		.glob = own_glob(conditions, equals + 1),
		.is_negated = is_negated,
	};

	return insert_condition(conditions, first, condition) || fail_no_memory(err);
}

bool conditions_add(struct conditions *conditions, const char *const *texts, size_t count,
		    struct reel_error *err)
{
	size_t first = conditions->list.count;

	for (size_t i = 0; i < count; i++)
		if (!add_condition(conditions, first, texts[i], err))
			return false;
	return true;
}

void conditions_free(struct conditions *conditions)
{
	array_free(&conditions->list);
	intern_free(&conditions->strings);
}

static bool value_matches(const char *glob, const struct label *label)
{
	SCOPED_BUFFER value = { 0 };

	if (label->string)
		put_name(&value, label->string);
	else
		put_format(&value, "%" PRId64, label->number);
	return fnmatch(glob, buffer_string(&value), 0) == 0;
}

/* A pprof sample may have several values for one key. */
static bool any_value_matches(const struct label_condition *condition, const struct label *labels,
			      size_t count)
{
	bool has_key = false;

	for (size_t i = 0; i < count; i++) {
		if (strcmp(labels[i].key, condition->key) != 0)
			continue;
		if (value_matches(condition->glob, &labels[i]))
			return true;
		has_key = true;
	}
	return !has_key && fnmatch(condition->glob, "", 0) == 0;
}

bool conditions_hold(const struct conditions *conditions, const struct label *labels, size_t count)
{
	bool holds = true;

	array_for (condition, &conditions->list) {
		if (!condition->is_alternative && !holds)
			return false;
		if (!condition->is_alternative || !holds)
			holds = any_value_matches(condition, labels, count) !=
				condition->is_negated;
	}
	return holds;
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_sorted_keys(struct buffer *out, const struct intern *known)
{
	ARRAY(const char *) keys = { 0 };

	array_for (key, &known->entries)
		out->failed |= !array_push(&keys, key->bytes);
	array_sort(&keys, compare_keys);
	array_for (key, &keys)
		put_format(out, "%s%s", key > keys.items ? ", " : "", *key);
	array_free(&keys);
}

static bool is_known(const struct intern *known, const char *key)
{
	return intern_find(known, key, strlen(key)) != INTERN_NONE;
}

static bool comes_from_cgroup(const char *key)
{
	static const char *const keys[] = { LABEL_CGROUP, LABEL_CONTAINER, LABEL_POD, LABEL_UNIT };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(keys[i], key) == 0)
			return true;
	return false;
}

bool check_label_key(const struct intern *known, const char *flag, const char *key,
		     const char *other_keys, struct reel_error *err)
{
	SCOPED_BUFFER keys = { 0 };

	/* Where cgroups were recorded, it may be that no sample was in a container. */
	if (is_known(known, key) || (comes_from_cgroup(key) && is_known(known, LABEL_CGROUP)))
		return true;
	put_sorted_keys(&keys, known);
	if (other_keys)
		put_format(&keys, "; the other keys are %s", other_keys);
	fail(err, REEL_INVALID, "%s: the input has no label '%s'", flag, key);
	return advise(err, "%sits labels are %s",
		      comes_from_cgroup(key)	    ? "record with --all-cgroups; "
		      : strcmp(key, LABEL_CPU) == 0 ? "record with --sample-cpu; "
						    : "",
		      buffer_string(&keys));
}

bool conditions_check_keys(const struct conditions *conditions, const struct intern *known,
			   struct reel_error *err)
{
	array_for (condition, &conditions->list)
		if (!check_label_key(known, "--where", condition->key, NULL, err))
			return false;
	return true;
}
