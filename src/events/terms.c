#include "events/terms.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "events/names.h"
#include "events/vendor.h"

#define MODIFIERS "ukhGHIpPSDWe"

enum { CONFIG_WORDS = 3 };

/* The state of applying terms to one event. */
struct term_context {
	struct event_spec *spec;
	const struct pmu *pmu;
	struct arena *strings;
	bool in_alias;
	ARRAY(const char *) parameters; /* the terms that an alias requires the user to give */
};

struct event_term {
	const char *name;
	const char *value; /* NULL: none was given */
};

static bool need_value(const struct event_term *term, struct reel_error *err)
{
	return (term->value && *term->value) ||
	       fail(err, REEL_INVALID, "term '%s' needs a value", term->name);
}

static bool term_number(const struct event_term *term, uint64_t min, uint64_t max, uint64_t *number,
			struct reel_error *err)
{
	if (!need_value(term, err))
		return false;
	if (parse_number(term->value, min, max, number, err))
		return true;
	error_prefix(err, "term '%s'", term->name);
	return false;
}

static bool set_bits(struct perf_event_attr *attr, struct pmu_format format,
		     const struct event_term *term, struct reel_error *err)
{
	__u64 *const words[CONFIG_WORDS] = { &attr->config, &attr->config1, &attr->config2 };
	uint64_t value = 1, largest = UINT64_MAX >> (64 - __builtin_popcountll(format.mask));

	if (term->value && !term_number(term, 0, largest, &value, err))
		return false;
	if (format.word >= CONFIG_WORDS)
		return !value || fail(err, REEL_INVALID,
				      "term '%s' sets config%u, which perfreel does not support",
				      term->name, format.word);
	*words[format.word] &= ~format.mask;
	for (uint64_t left = format.mask; left; left &= left - 1, value >>= 1)
		*words[format.word] |= value & 1 ? left & -left : 0;
	return true;
}

static bool set_config(struct term_context *t, const struct event_term *term,
		       struct reel_error *err)
{
	char digit = term->name[strlen("config")];
	struct pmu_format whole = { .word = digit ? digit - '0' : 0, .mask = UINT64_MAX };

	return need_value(term, err) && set_bits(&t->spec->attr, whole, term, err);
}

static bool set_name(struct term_context *t, const struct event_term *term, struct reel_error *err)
{
	t->spec->name = term->value;
	return need_value(term, err);
}

static bool set_rate(struct term_context *t, const struct event_term *term, struct reel_error *err)
{
	uint64_t rate;

	if (!term_number(term, 1, INT64_MAX, &rate, err))
		return false;
	t->spec->attr.sample_period = rate;
	t->spec->attr.freq = strcmp(term->name, "freq") == 0;
	return true;
}

static bool set_branch_type(struct term_context *t, const struct event_term *term,
			    struct reel_error *err)
{
	uint64_t type = 0;

	if (!need_value(term, err) ||
	    (strcmp(term->value, "no") != 0 && !parse_branch_filter(term->value, &type, err)))
		return false;
	t->spec->attr.branch_sample_type = type;
	t->spec->branches = type ? CHOICE_YES : CHOICE_NO;
	return true;
}

static bool set_call_graph(struct term_context *t, const struct event_term *term,
			   struct reel_error *err)
{
	struct call_graph given, *call_graph = &t->spec->call_graph;

	if (!need_value(term, err) || !parse_call_graph(term->value, &given, err))
		return false;
	call_graph->mode = given.mode;
	call_graph->stack_size = given.stack_size ? given.stack_size : call_graph->stack_size;
	call_graph->max_depth = given.max_depth ? given.max_depth : call_graph->max_depth;
	return true;
}

static bool set_stack_size(struct term_context *t, const struct event_term *term,
			   struct reel_error *err)
{
	return need_value(term, err) &&
	       parse_stack_size(term->value, &t->spec->call_graph.stack_size, err);
}

static bool set_max_stack(struct term_context *t, const struct event_term *term,
			  struct reel_error *err)
{
	uint64_t depth;

	if (!term_number(term, 1, UINT16_MAX, &depth, err))
		return false;
	t->spec->call_graph.max_depth = depth;
	return true;
}

static bool set_choice(struct term_context *t, const struct event_term *term,
		       struct reel_error *err)
{
	enum choice *choice = ends_with(term->name, "time")	 ? &t->spec->time
			      : ends_with(term->name, "inherit") ? &t->spec->inherit
								 : &t->spec->overwrite;
	uint64_t on = 1;

	if (term->value && !term_number(term, 0, 1, &on, err))
		return false;
	*choice = on != starts_with(term->name, "no-") ? CHOICE_YES : CHOICE_NO;
	return true;
}

static bool set_cpus(struct term_context *t, const struct event_term *term, struct reel_error *err)
{
	if (!t->spec->cpus_given)
		t->spec->cpus.count = 0;
	t->spec->cpus_given = true;
	return need_value(term, err) && parse_int_list(term->value, &t->spec->cpus, err);
}

static bool reject_unsupported(UNUSED struct term_context *t, const struct event_term *term,
			       struct reel_error *err)
{
	return fail(err, REEL_INVALID, "perfreel does not support perf's term '%s'", term->name);
}

static const struct {
	const char *name;
	bool (*apply)(struct term_context *t, const struct event_term *term,
		      struct reel_error *err);
} generic_terms[] = {
	{ "config", set_config },
	{ "config1", set_config },
	{ "config2", set_config },
	{ "config3", set_config },
	{ "config4", set_config },
	{ "name", set_name },
	{ "period", set_rate },
	{ "freq", set_rate },
	{ "branch_type", set_branch_type },
	{ "call-graph", set_call_graph },
	{ "stack-size", set_stack_size },
	{ "max-stack", set_max_stack },
	{ "time", set_choice },
	{ "inherit", set_choice },
	{ "no-inherit", set_choice },
	{ "overwrite", set_choice },
	{ "no-overwrite", set_choice },
	{ "cpu", set_cpus },
	{ "nr", reject_unsupported },
	{ "percore", reject_unsupported },
	{ "metric-id", reject_unsupported },
	{ "aux-output", reject_unsupported },
	{ "aux-action", reject_unsupported },
	{ "aux-sample-size", reject_unsupported },
	{ "ratio-to-prev", reject_unsupported },
};

static bool fail_unknown_term(const struct term_context *t, const char *name,
			      struct reel_error *err)
{
	struct suggestion nearest = { .word = name };
	SCOPED_DIR_LIST formats = { 0 };
	SCOPED_DIR_LIST aliases = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(generic_terms); i++)
		if (generic_terms[i].apply != reject_unsupported)
			suggest(&nearest, generic_terms[i].name);
	if (t->pmu) {
		dir_list_read(&formats, t->pmu->dir, "format");
		pmu_list_aliases(&aliases, t->pmu, err);
		fail(err, REEL_INVALID, "PMU %s has no term or event '%s'", t->pmu->name, name);
	} else {
		fail(err, REEL_INVALID, "unknown term '%s'", name);
	}
	array_for (format, &formats.names)
		suggest(&nearest, *format);
	array_for (alias, &aliases.names)
		suggest(&nearest, *alias);
	if (*nearest.best)
		return advise(err, "did you mean '%s'?", nearest.best);
	if (t->pmu)
		return advise(err, "'perfreel list pmu' shows each PMU's events and terms");
	return advise(err, "terms include period, freq, name, call-graph, stack-size and time");
}

static bool apply_format(struct term_context *t, struct pmu_format format,
			 const struct event_term *term, struct reel_error *err)
{
	if (t->in_alias && term->value && strcmp(term->value, "?") == 0)
		return array_push(&t->parameters, term->name) || fail_no_memory(err);
	return set_bits(&t->spec->attr, format, term, err);
}

/* Handles a generic or raw event inside a PMU's slashes, as in cpu_core/cycles/ or cpu/r1a8/. */
static bool apply_generic_event(const struct term_context *t, const char *name)
{
	struct perf_event_attr *attr = &t->spec->attr, generic = { 0 };

	if (!find_generic_event(name, &generic) || generic.type == PERF_TYPE_SOFTWARE)
		return false;
	if (generic.type == PERF_TYPE_RAW) {
		attr->config = generic.config;
		return true;
	}
	if (!pmu_is_core(t->pmu))
		return false;
	attr->type = generic.type;
	attr->config = generic.config;
	return true;
}

/* Handles a vendor's event inside a PMU's slashes, as in cpu_core/inst_retired.any_p/. */
static bool apply_vendor_event(const struct term_context *t, const char *name)
{
	struct vendor_encoding encodings[MAX_VENDOR_ENCODINGS];

	for (size_t i = vendor_encode(name, encodings); i--;)
		if (encodings[i].type == t->pmu->type) {
			set_vendor_encoding(&t->spec->attr, &encodings[i]);
			return true;
		}
	return false;
}

static bool apply_term(struct term_context *t, const struct event_term *term,
		       struct reel_error *err)
{
	struct pmu_format format;

	for (size_t i = 0; i < ARRAY_SIZE(generic_terms); i++)
		if (strcmp(term->name, generic_terms[i].name) == 0)
			return generic_terms[i].apply(t, term, err);
	if (t->pmu && pmu_find_format(t->pmu, term->name, &format))
		return apply_format(t, format, term, err);
	if (t->pmu && !term->value &&
	    (apply_generic_event(t, term->name) || apply_vendor_event(t, term->name)))
		return true;
	return fail_unknown_term(t, term->name, err);
}

static char *trimmed(char *text)
{
	text += strspn(text, " \t");
	for (char *end = text + strlen(text); end > text && isblank((uint8_t)end[-1]);)
		*--end = 0;
	return text;
}

/* Splits the next term off the string. A value in single quotes may contain any character. */
static struct event_term take_term(char **text)
{
	char *start = *text, *end = start;

	for (bool quoted = false; *end && (quoted || *end != ','); end++)
		quoted ^= *end == '\'';
	*text = *end ? end + 1 : NULL;
	*end = 0;

	char *value = start, *name = trimmed(strsep(&value, "="));
	size_t length = value ? strlen(value = trimmed(value)) : 0;
	if (length >= 2 && value[0] == '\'' && value[length - 1] == '\'') {
		value[length - 1] = 0;
		value++;
	}
	return (struct event_term){ .name = name, .value = value };
}

typedef ARRAY(struct event_term) term_list;

static void term_list_free(term_list *terms)
{
	array_free(terms);
}

static bool split_terms(term_list *terms, const char *text, struct arena *strings,
			struct reel_error *err)
{
	char *rest = arena_strdup(strings, text);

	if (!rest)
		return fail_no_memory(err);
	while (rest) {
		struct event_term term = take_term(&rest);

		if ((*term.name || term.value) && !array_push(terms, term))
			return fail_no_memory(err);
	}
	return true;
}

/* An alias is written either as a term without a value, or as the value of `event`. */
static bool find_alias(const struct term_context *t, const struct event_term *term, char *terms,
		       size_t size)
{
	struct pmu_format format;

	if (!t->pmu)
		return false;
	if (term->value)
		return strcmp(term->name, "event") == 0 && !isdigit((uint8_t)*term->value) &&
		       pmu_find_alias(t->pmu, term->value, terms, size);
	return !pmu_find_format(t->pmu, term->name, &format) &&
	       pmu_find_alias(t->pmu, term->name, terms, size);
}

/* Some aliases say how to turn a count into a physical unit. */
static void read_alias_unit(const struct term_context *t, const char *alias)
{
	char path[NAME_MAX + 16], text[64];

	snprintf(path, sizeof path, "events/%s.scale", alias);
	if (read_line(t->pmu->dir, path, text, sizeof text))
		t->spec->scale = strtod(text, NULL);
	snprintf(path, sizeof path, "events/%s.unit", alias);
	if (read_line(t->pmu->dir, path, text, sizeof text))
		t->spec->unit = arena_strdup(t->strings, text);
}

/* Applies the aliases and removes them from the list, so that the user's own terms override
 * them. */
static bool expand_aliases(struct term_context *t, term_list *terms, struct reel_error *err)
{
	SCOPED(term_list_free) term_list implied = { 0 };
	size_t kept = 0;

	array_for (term, terms) {
		char text[1024];

		if (!find_alias(t, term, text, sizeof text)) {
			terms->items[kept++] = *term;
			continue;
		}
		read_alias_unit(t, term->value ?: term->name);
		if (!split_terms(&implied, text, t->strings, err))
			return false;
	}
	terms->count = kept;
	t->in_alias = true;
	array_for (term, &implied)
		if (!apply_term(t, term, err))
			return false;
	t->in_alias = false;
	return true;
}

static bool check_parameters(const struct term_context *t, const term_list *terms,
			     struct reel_error *err)
{
	array_for (parameter, &t->parameters) {
		bool given = false;

		array_for (term, terms)
			given |= strcmp(term->name, *parameter) == 0;
		if (!given) {
			fail(err, REEL_INVALID, "this event needs a value for '%s'", *parameter);
			return advise(err, "add the term %s=NUMBER", *parameter);
		}
	}
	return true;
}

static void term_context_free(struct term_context *t)
{
	array_free(&t->parameters);
}

bool apply_terms(struct event_spec *spec, const char *terms, const struct pmu *pmu,
		 struct arena *strings, struct reel_error *err)
{
	SCOPED(term_context_free)
	struct term_context t = { .spec = spec, .pmu = pmu, .strings = strings };
	SCOPED(term_list_free) term_list list = { 0 };

	if (!split_terms(&list, terms, strings, err) || !expand_aliases(&t, &list, err))
		return false;
	array_for (term, &list)
		if (!apply_term(&t, term, err))
			return false;
	return check_parameters(&t, &list, err);
}

bool are_modifiers(const char *letters)
{
	return !letters[strspn(letters, MODIFIERS)];
}

/* Giving any of u, k and h excludes the others. G and H work the same way. */
static void apply_excludes(struct event_spec *spec, const char *letters)
{
	struct perf_event_attr *attr = &spec->attr;

	if (strpbrk(letters, "ukh") && !spec->privilege_given) {
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
		spec->privilege_given = true;
	}
	if (strpbrk(letters, "GH") && !spec->guest_host_given) {
		attr->exclude_guest = attr->exclude_host = true;
		spec->guest_host_given = true;
	}
	attr->exclude_user &= !strchr(letters, 'u');
	attr->exclude_kernel &= !strchr(letters, 'k');
	attr->exclude_hv &= !strchr(letters, 'h');
	attr->exclude_guest &= !strchr(letters, 'G');
	attr->exclude_host &= !strchr(letters, 'H');
}

bool apply_modifiers(struct event_spec *spec, const char *letters, struct reel_error *err)
{
	struct perf_event_attr *attr = &spec->attr;
	size_t precision = attr->precise_ip;

	if (!are_modifiers(letters)) {
		fail(err, REEL_INVALID, "'%c' is not a modifier that perfreel knows",
		     letters[strspn(letters, MODIFIERS)]);
		return advise(err, "the modifiers are u, k, h, G, H, I, p, P, S, D, W and e");
	}
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3) {
		fail(err, REEL_INVALID, "the maximum precision is ppp");
		return advise(err, "P selects the highest precision that this CPU supports");
	}
	apply_excludes(spec, letters);
	attr->precise_ip = precision;
	attr->exclude_idle |= !!strchr(letters, 'I');
	attr->pinned |= !!strchr(letters, 'D');
	attr->exclusive |= !!strchr(letters, 'e');
	spec->precise_max |= !!strchr(letters, 'P');
	spec->sample_read |= !!strchr(letters, 'S');
	spec->weak_group |= !!strchr(letters, 'W');
	return true;
}
