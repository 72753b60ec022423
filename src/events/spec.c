/* The parser of -e: it splits lists and groups into events, and each event into its parts. */
#include "events/spec.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "base/buffer.h"
#include "events/resolve.h"
#include "events/terms.h"

#define WHITESPACE " \t\n"
#define DELIMITERS WHITESPACE ",:/{}"

struct event_parser {
	const char *text, *at;
	struct event_specs *specs;
	const struct event_sources *sources;
	struct reel_error *err;
};

static bool fail_syntax(const struct event_parser *p, const char *expected)
{
	if (*p->at)
		fail(p->err, REEL_INVALID, "in events '%.200s': expected %s at '%.200s'", p->text,
		     expected, p->at);
	else
		fail(p->err, REEL_INVALID, "in events '%.200s': expected %s at the end", p->text,
		     expected);
	return advise(p->err, "events look like cycles:u, sched:sched_switch, cpu/event=0x3c/ or "
			      "{cycles,instructions}");
}

static bool accept(struct event_parser *p, char wanted)
{
	bool found = *p->at == wanted;

	p->at += found;
	return found;
}

static void skip_whitespace(struct event_parser *p)
{
	p->at += strspn(p->at, WHITESPACE);
}

static bool copy_since(struct event_parser *p, const char *start, const char **copy)
{
	*copy = arena_copy(&p->specs->strings, start, p->at - start);
	return *copy || fail_no_memory(p->err);
}

/* Consumes the text up to the next delimiter. The word may be empty. */
static bool take_word(struct event_parser *p, const char **word)
{
	const char *start = p->at;

	p->at += strcspn(p->at, DELIMITERS);
	return copy_since(p, start, word);
}

static bool take_number(struct event_parser *p, uint64_t min, uint64_t max, uint64_t *number)
{
	const char *word;

	if (!take_word(p, &word))
		return false;
	if (parse_number(word, min, max, number, p->err))
		return true;
	error_prefix(p->err, "in events '%s'", p->text);
	return advise(p->err, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx], such as mem:0x1000/8:w");
}

/* ADDRESS[/LENGTH][:ACCESS] */
static bool parse_breakpoint(struct event_parser *p, struct parsed_event *parsed)
{
	parsed->is_breakpoint = true;
	if (!take_number(p, 0, UINT64_MAX, &parsed->address))
		return false;
	if (*p->at == '/' && isdigit((uint8_t)p->at[1]) && accept(p, '/') &&
	    !take_number(p, 1, UINT32_MAX, &parsed->length))
		return false;
	if (*p->at != ':' || !strspn(p->at + 1, "rwx"))
		return true;
	for (p->at++; strspn(p->at, "rwx"); p->at++)
		parsed->access |= *p->at == 'r'	  ? HW_BREAKPOINT_R
				  : *p->at == 'w' ? HW_BREAKPOINT_W
						  : HW_BREAKPOINT_X;
	if ((parsed->access & HW_BREAKPOINT_X) && parsed->access != HW_BREAKPOINT_X) {
		fail(p->err, REEL_INVALID, "in events '%s': x cannot be combined with r or w",
		     p->text);
		return advise(p->err, "set two breakpoints");
	}
	return true;
}

static bool parse_terms(struct event_parser *p, const char **terms)
{
	const char *start = p->at;

	for (bool quoted = false; *p->at && (quoted || *p->at != '/'); p->at++)
		quoted ^= *p->at == '\'';
	return copy_since(p, start, terms) && (accept(p, '/') || fail_syntax(p, "a closing '/'"));
}

static bool parse_event(struct event_parser *p)
{
	struct parsed_event parsed = { 0 };
	const char *start = p->at;

	if (!take_word(p, &parsed.name))
		return false;
	if (!*parsed.name)
		return fail_syntax(p, "an event");
	if (accept(p, ':') && !(strcmp(parsed.name, "mem") == 0 ? parse_breakpoint(p, &parsed)
								: take_word(p, &parsed.suffix)))
		return false;
	if (accept(p, '/') && !parse_terms(p, &parsed.terms))
		return false;
	accept(p, ':');
	return take_word(p, &parsed.modifiers) && copy_since(p, start, &parsed.text) &&
	       resolve_event(p->specs, &parsed, p->sources, p->err);
}

/* Returns the PMU of an event that cannot share a group with another PMU's events, or NULL. */
static const char *bound_pmu(const struct event_spec *spec)
{
	return spec->cpus.count ? spec->pmu : NULL;
}

/* Moves the events that can join `leader`'s group next to it, in order. Returns the group's end. */
static size_t gather_members(struct event_specs *specs, size_t leader)
{
	struct event_spec *list = specs->list.items;
	const char *pmu = NULL;
	size_t end = leader;

	for (size_t i = leader; i < specs->list.count; i++) {
		struct event_spec member = list[i];

		pmu = pmu ? pmu : bound_pmu(&member);
		if (bound_pmu(&member) && strcmp(pmu, member.pmu) != 0)
			continue;
		memmove(list + end + 1, list + end, (i - end) * sizeof member);
		list[end++] = member;
	}
	return end;
}

/* A group is opened as a unit, so every member gets the smallest CPU list among the members. */
static bool share_cpus(struct event_spec *members, size_t count, struct reel_error *err)
{
	const struct event_spec *narrowest = NULL;

	for (const struct event_spec *spec = members; spec < members + count; spec++)
		if (spec->cpus.count && (!narrowest || spec->cpus.count < narrowest->cpus.count))
			narrowest = spec;
	for (struct event_spec *spec = members; narrowest && spec < members + count; spec++) {
		if (spec == narrowest)
			continue;
		spec->cpus.count = 0;
		array_for (cpu, &narrowest->cpus)
			if (!array_push(&spec->cpus, *cpu))
				return fail_no_memory(err);
	}
	return true;
}

/* The kernel keeps a group on one PMU, so on a hybrid CPU {cycles,instructions} makes two. */
static bool form_groups(struct event_parser *p, size_t first, const char *name,
			const char *modifiers)
{
	struct event_spec *list = p->specs->list.items;

	for (size_t leader = first, end; leader < p->specs->list.count; leader = end) {
		end = gather_members(p->specs, leader);
		list[leader].group = *name ? name : "{anon_group}";
		for (size_t i = leader; i < end; i++) {
			list[i].leader = leader;
			if (!apply_modifiers(&list[i], modifiers, p->err))
				return false;
			if (i > leader) /* only a leader may be pinned or exclusive */
				list[i].attr.pinned = list[i].attr.exclusive = false;
		}
		if (!share_cpus(list + leader, end - leader, p->err))
			return false;
	}
	return true;
}

static bool parse_list(struct event_parser *p, bool (*parse_item)(struct event_parser *p))
{
	do {
		skip_whitespace(p);
		if (!parse_item(p))
			return false;
		skip_whitespace(p);
	} while (accept(p, ','));
	return true;
}

static bool parse_group_or_event(struct event_parser *p)
{
	size_t first = p->specs->list.count;
	const char *name, *modifiers = "";

	if (p->at[strcspn(p->at, DELIMITERS)] != '{')
		return parse_event(p);
	if (!take_word(p, &name) || !accept(p, '{') || !parse_list(p, parse_event))
		return false;
	if (!accept(p, '}'))
		return fail_syntax(p, "',' or '}'");
	if (accept(p, ':') && !take_word(p, &modifiers))
		return false;
	return form_groups(p, first, name, modifiers);
}

static void truncate_specs(struct event_specs *specs, size_t count)
{
	while (specs->list.count > count) {
		struct event_spec *spec = &specs->list.items[--specs->list.count];

		array_free(&spec->cpus);
	}
}

bool event_specs_add(struct event_specs *specs, const char *text,
		     const struct event_sources *sources, struct reel_error *err)
{
	struct event_parser p = {
		.text = text, .at = text, .specs = specs, .sources = sources, .err = err
	};
	size_t first = specs->list.count;

	if (parse_list(&p, parse_group_or_event) && (!*p.at || fail_syntax(&p, "','"))) {
		specs->last_added = first;
		return true;
	}
	truncate_specs(specs, first);
	return false;
}

static bool add_filter(struct event_spec *spec, const char *filter, struct arena *strings,
		       struct reel_error *err)
{
	SCOPED_BUFFER joined = { 0 };

	if (!spec->filter)
		put_text(&joined, filter);
	else if (spec->filters_addresses)
		put_format(&joined, "%s,%s", spec->filter, filter);
	else
		put_format(&joined, "(%s) && (%s)", spec->filter, filter);
	spec->filter = arena_strdup(strings, buffer_string(&joined));
	return (spec->filter && !joined.failed) || fail_no_memory(err);
}

bool event_specs_filter(struct event_specs *specs, const char *filter, struct reel_error *err)
{
	bool applied = false;

	for (size_t i = specs->last_added; i < specs->list.count; i++) {
		struct event_spec *spec = &specs->list.items[i];

		if (spec->attr.type != PERF_TYPE_TRACEPOINT && !spec->filters_addresses)
			continue;
		if (!add_filter(spec, filter, &specs->strings, err))
			return false;
		applied = true;
	}
	if (applied)
		return true;
	fail(err, REEL_INVALID, "a filter must follow a tracepoint or a hardware tracer");
	return advise(err, "for example: -e sched:sched_switch --filter 'prev_pid != 0'");
}

void event_specs_free(struct event_specs *specs)
{
	truncate_specs(specs, 0);
	array_free(&specs->list);
	arena_free(&specs->strings);
	specs->last_added = 0;
}
