#include "analysis/filter.h"

static bool add_name(struct intern *set, const char *name, size_t size)
{
	return !size || intern_add(set, name, size) != INTERN_NONE;
}

/* A comma within brackets or an event's slashes parts nothing: "pair<int, int>", "cpu/a,b/". */
static bool add_names(struct intern *set, const name_list *lists, bool are_events)
{
	array_for (list, lists) {
		const char *name = *list, *at = name;
		bool in_terms = false;

		for (int depth = 0; *at; at++) {
			depth += (*at == '<' || *at == '(') - (depth && (*at == '>' || *at == ')'));
			in_terms ^= are_events && *at == '/';
			if (*at != ',' || depth || in_terms)
				continue;
			if (!add_name(set, name, at - name))
				return false;
			name = at + 1;
		}
		if (!add_name(set, name, at - name))
			return false;
	}
	return true;
}

bool filter_init(struct filter *filter, const struct filter_options *given, struct reel_error *err)
{
	*filter = (struct filter){
		.given = given,
		.looks_at_threads = given->comms.count || given->pids.count || given->tids.count,
		.looks_at_leaves = given->dsos.count || given->symbols.count,
	};
	return (add_names(&filter->comms, &given->comms, false) &&
		add_names(&filter->events, &given->events, true) &&
		add_names(&filter->dsos, &given->dsos, false) &&
		add_names(&filter->symbols, &given->symbols, false)) ||
	       fail_no_memory(err);
}

void filter_free(struct filter *filter)
{
	intern_free(&filter->comms);
	intern_free(&filter->events);
	intern_free(&filter->dsos);
	intern_free(&filter->symbols);
	array_free(&filter->times.list);
}

static bool takes_name(const struct intern *set, const char *name)
{
	return !set->entries.count || intern_find(set, name, strlen(name)) != INTERN_NONE;
}

static bool takes_number(const int_list *list, int32_t number)
{
	return !list->count || int_list_has(list, number);
}

bool filter_takes_thread(const struct filter *filter, const struct thread *thread)
{
	return takes_number(&filter->given->pids, thread->pid) &&
	       takes_number(&filter->given->tids, thread->tid) &&
	       takes_name(&filter->comms, thread->comm);
}

bool filter_takes_leaf(const struct filter *filter, const struct frame *leaf)
{
	if (!takes_name(&filter->dsos, leaf->dso->name) &&
	    !takes_name(&filter->dsos, leaf->dso->path))
		return false;
	for (const struct frame *frame = leaf; frame <= real_frame(leaf); frame++)
		if (takes_name(&filter->symbols, frame->function ? frame->function->name : ""))
			return true;
	return false;
}

static bool is_modifiers(const char *text)
{
	return text[strspn(text, "ukhpPGHSDIWebRX")] == 0;
}

bool event_name_matches(const char *event, const char *typed)
{
	const char *rest = starts_with(event, typed) ? event + strlen(typed) : NULL;

	return rest && (!*rest || *rest == '/' || (*rest == ':' && is_modifiers(rest + 1)) ||
			(rest > event && rest[-1] == '/'));
}
