#include "view/script/fields.h"

#include <stdio.h>

static const struct {
	const char *name;
	uint64_t needs;
} fields[] = {
#define X(field, name, needs) { name, needs },
	SCRIPT_FIELDS(X)
#undef X
};

_Static_assert(ARRAY_SIZE(fields) <= 32, "a set of fields is a uint32_t");

static const char *const class_names[CLASS_COUNT] = { "hw", "sw", "trace", "raw", "break" };

static const char *const unsupported_fields[] = {
	"flags",	 "bpf-output",	"brstackinsn",	  "brstackinsnlen",
	"brstackdisasm", "brstackoff",	"callindent",	  "insn",
	"disasm",	 "insnlen",	"synth",	  "metric",
	"srccode",	 "ipc",		"data_page_size", "code_page_size",
	"ins_lat",	 "machine_pid", "vcpu",		  "retire_lat",
	"brcntr",
};

enum {
	HEAD_FIELDS = SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT,
	LOCATION_FIELDS = SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO,
	MEMORY_FIELDS = SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_PHYS_ADDR,
	BRANCH_FIELDS = SHOW_BRSTACK | SHOW_BRSTACKSYM,
};

static bool find_field(const char *name, uint32_t *field, struct reel_error *err)
{
	struct suggestion nearest = { .word = name };

	for (size_t bit = 0; bit < ARRAY_SIZE(fields); bit++) {
		*field = 1U << bit;
		if (strcmp(name, fields[bit].name) == 0)
			return true;
		suggest(&nearest, fields[bit].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(unsupported_fields); i++)
		if (strcmp(name, unsupported_fields[i]) == 0)
			return fail(err, REEL_INVALID, "perf's field '%s' is not supported", name);
	fail(err, REEL_INVALID, "unknown field '%s'", name);
	return *nearest.best ? advise(err, "did you mean '%s'?", nearest.best) : false;
}

/* Consumes a leading "CLASS:", and sets one bit in *classes for each event class it selects. */
static bool take_classes(const char **text, unsigned *classes, struct reel_error *err)
{
	size_t length = strcspn(*text, ":");

	*classes = (1U << CLASS_COUNT) - 1;
	if (!(*text)[length])
		return true;
	for (unsigned class = 0; class < CLASS_COUNT; class ++)
		if (strlen(class_names[class]) == length &&
		    starts_with(*text, class_names[class])) {
			*classes = 1U << class;
			*text += length + 1;
			return true;
		}
	return fail(err, REEL_INVALID,
		    "invalid event type '%.*s': expected hw, sw, trace, raw or break", (int)length,
		    *text);
}

bool field_choice_parse(struct field_choice *choice, const char *text, struct reel_error *err)
{
	uint32_t listed = 0, added = 0, removed = 0, field;
	unsigned classes;

	if (!take_classes(&text, &classes, err))
		return false;
	for (const char *at = text; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
		uint32_t *set = *at == '+' ? &added : *at == '-' ? &removed : &listed;
		char name[32];

		at += set != &listed;
		snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ", "), at);
		if (!find_field(name, &field, err))
			return false;
		*set |= field;
	}
	if (listed && (added || removed))
		return fail(err, REEL_INVALID,
			    "cannot mix a plain list of fields with +FIELD or -FIELD");
	for (unsigned class = 0; class < CLASS_COUNT; class ++) {
		typeof(*choice->by_class) *own = &choice->by_class[class];

		if (!(classes >> class & 1))
			continue;
		if (!added && !removed)
			*own = (typeof(*own)){ .replaces_defaults = true, .added = listed };
		own->added = (own->added | added) & ~removed;
		own->removed = (own->removed & ~added) | removed;
	}
	return true;
}

uint32_t field_choice_named(const struct field_choice *choice)
{
	uint32_t named = 0;

	for (unsigned class = 0; class < CLASS_COUNT; class ++)
		named |= choice->by_class[class].added;
	return named;
}

static enum event_class class_of(const struct perf_event_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
		return CLASS_HW;
	case PERF_TYPE_SOFTWARE:
		return CLASS_SW;
	case PERF_TYPE_TRACEPOINT:
		return CLASS_TRACE;
	case PERF_TYPE_BREAKPOINT:
		return CLASS_BREAK;
	default:
		return CLASS_RAW;
	}
}

static uint32_t recorded_fields(const struct perf_event_attr *attr)
{
	uint32_t recorded = 0;

	for (size_t bit = 0; bit < ARRAY_SIZE(fields); bit++)
		if (!fields[bit].needs || attr->sample_type & fields[bit].needs)
			recorded |= 1U << bit;
	return recorded;
}

uint32_t field_choice_for(const struct field_choice *choice, const struct stream_event *event,
			  bool with_stacks)
{
	enum event_class class = class_of(&event->attr);
	uint32_t shown = HEAD_FIELDS | LOCATION_FIELDS | SHOW_PERIOD;

	if (class == CLASS_TRACE)
		shown = HEAD_FIELDS | SHOW_TRACE | (with_stacks ? LOCATION_FIELDS : 0);
	if (class == CLASS_RAW)
		shown |= MEMORY_FIELDS;
	if (choice->by_class[class].replaces_defaults)
		shown = 0;
	shown = (shown | choice->by_class[class].added) & ~choice->by_class[class].removed;
	if (shown & SHOW_DSOFF)
		shown |= SHOW_DSO;
	return shown & recorded_fields(&event->attr) & (class == CLASS_TRACE ? ~0 : ~SHOW_TRACE);
}

static const struct {
	uint64_t bits;
	const char *name; /* as perf's message has it */
	const char *remedy;
} sample_types[] = {
	{ PERF_SAMPLE_TID, "TID", "with that field" },
	{ PERF_SAMPLE_TIME, "TIME", "with -T" },
	{ PERF_SAMPLE_CPU, "CPU", "with --sample-cpu" },
	{ PERF_SAMPLE_IP, "IP", "with that field" },
	{ PERF_SAMPLE_ADDR, "ADDR", "with -d" },
	{ PERF_SAMPLE_DATA_SRC, "DATA_SRC", "with -d" },
	{ PERF_SAMPLE_WEIGHT, "WEIGHT", "with -W" },
	{ PERF_SAMPLE_CGROUP, "CGROUP", "with --all-cgroups" },
	{ PERF_SAMPLE_REGS_INTR, "IREGS", "with -I" },
	{ PERF_SAMPLE_REGS_USER, "UREGS", "with --user-regs" },
	{ PERF_SAMPLE_BRANCH_STACK, "BRANCH_STACK", "with -b" },
	{ PERF_SAMPLE_PHYS_ADDR, "PHYS_ADDR", "with --phys-data" },
};

/* The sentence is perf's, because perf2bolt matches it. */
static bool fail_absent(const struct stream_event *event, uint32_t absent, struct reel_error *err)
{
	unsigned bit = __builtin_ctz(absent);
	size_t type = 0;

	while (!(sample_types[type].bits & fields[bit].needs)) {
		type++;
		assert(type < ARRAY_SIZE(sample_types));
	}
	fail(err, REEL_INVALID,
	     "Samples for '%.200s' event do not have %s attribute set. Cannot print '%s' field.",
	     event->name, sample_types[type].name, fields[bit].name);
	return advise(err, "leave it out, or record again %s", sample_types[type].remedy);
}

bool field_choice_check(const struct field_choice *choice, const event_list *events,
			const struct notices *notices, struct reel_error *err)
{
	uint32_t recorded = 0;

	array_for (event, events)
		if ((*event)->is_selected)
			recorded |= recorded_fields(&(*event)->attr);
	array_for (each, events) {
		const struct stream_event *event = *each;
		uint32_t absent = choice->by_class[class_of(&event->attr)].added & ~recorded;

		if (!event->is_selected || !absent)
			continue;
		if (absent & ~BRANCH_FIELDS)
			return fail_absent(event, absent & ~BRANCH_FIELDS, err);
		/* perf prints the other fields, and perf2bolt then suggests its mode for that. */
		fail_absent(event, absent, err);
		notify(notices, NOTICE_WARNING, "%s To have it, record with -b.", err->message);
		recorded |= BRANCH_FIELDS;
	}
	return true;
}
