#include "query/filter.h"

#include "base/wall_time.h"

static bool add_name(struct intern *set, const char *name, size_t size)
{
	return !size || intern_add(set, name, size) != INTERN_NONE;
}

/* A comma inside brackets or an event's terms is not a separator: "pair<int, int>", "cpu/a,b/". */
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

void filter_options_free(struct filter_options *options)
{
	array_free(&options->comms);
	array_free(&options->events);
	array_free(&options->dsos);
	array_free(&options->symbols);
	array_free(&options->pids);
	array_free(&options->tids);
	array_free(&options->cpus);
	array_free(&options->where);
}

bool filter_init(struct filter *filter, const struct filter_options *options,
		 struct reel_error *err)
{
	*filter = (struct filter){
		.options = options,
		.tests_threads = options->comms.count || options->pids.count || options->tids.count,
		.tests_leaves = options->dsos.count || options->symbols.count,
	};
	if (options->span.until && options->span.since > options->span.until) {
		fail(err, REEL_INVALID, "the span %s ends before it starts",
		     describe_wall_span(options->span).text);
		return advise(err, "a time without a date is today's, so give the date too");
	}
	if (!conditions_add(&filter->conditions, options->where.items, options->where.count, err) ||
	    !conditions_add(&filter->conditions, options->side_where.items,
			    options->side_where.count, err))
		return false;
	return (add_names(&filter->comms, &options->comms, false) &&
		add_names(&filter->events, &options->events, true) &&
		add_names(&filter->dsos, &options->dsos, false) &&
		add_names(&filter->symbols, &options->symbols, false)) ||
	       fail_no_memory(err);
}

void filter_free(struct filter *filter)
{
	intern_free(&filter->comms);
	intern_free(&filter->events);
	intern_free(&filter->dsos);
	intern_free(&filter->symbols);
	conditions_free(&filter->conditions);
}

static bool takes_name(const struct intern *set, const char *name)
{
	return !set->entries.count || intern_find(set, name, strlen(name)) != INTERN_NONE;
}

static bool takes_number(const int_list *list, int32_t number)
{
	return !list->count || int_list_has(list, number);
}

bool filter_takes_thread(const struct filter *filter, int32_t pid, int32_t tid, const char *comm)
{
	return takes_number(&filter->options->pids, pid) &&
	       takes_number(&filter->options->tids, tid) && takes_name(&filter->comms, comm);
}

bool filter_takes_dso(const struct filter *filter, const char *name, const char *path)
{
	return takes_name(&filter->dsos, name) || takes_name(&filter->dsos, path);
}

bool filter_takes_symbol(const struct filter *filter, const char *name)
{
	return takes_name(&filter->symbols, name ?: "");
}

bool filter_names_event(const struct filter *filter, const char *name)
{
	array_for (typed, &filter->events.entries)
		if (event_name_matches(name, typed->bytes))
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
