#include "profile/type_names.h"

#include <ctype.h>

static char identifier_char(char c)
{
	return isascii(c) && isalnum(c) ? c : '_';
}

bool is_type_name_of(const char *type, const struct profile_event *event)
{
	const char *name = event->name;

	for (; *type && *name && *type == identifier_char(*name); name++)
		type++;
	return !*type && !*name;
}

const char *event_type_name(const struct profile *profile, uint32_t id, struct intern *taken)
{
	static const char *const times[] = {
		[TIME_CPU] = "cpu", [TIME_OFF] = "off_cpu", [TIME_WALL] = "wall"
	};
	const struct profile_event *event = &profile->events.items[id];
	const char *time = times[event->time_kind];
	bool is_first_time = event->weighs_time && event->origin == EVENT_RECORDED &&
			     intern_find(taken, time, strlen(time)) == INTERN_NONE;
	SCOPED_BUFFER name = { 0 };

	if (!intern_string(taken, SAMPLE_COUNT_TYPE))
		return NULL;
	for (const char *at = is_first_time ? time : event->name; *at; at++)
		put_u8(&name, identifier_char(*at));
	while (!name.failed && intern_find(taken, name.data, name.size) != INTERN_NONE)
		put_format(&name, "_%u", id + 1);
	const char *text = buffer_string(&name);

	return name.failed ? NULL : intern_string(taken, text);
}
