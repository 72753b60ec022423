#include "export/firefox/markers.h"

#include "profile/fields.h"

static void put_marker_type(struct json *j, const struct profile *profile, uint32_t event)
{
	const char *name = profile->events.items[event].name;

	/* The profiler has types of its own, none of them with a colon. */
	if (strchr(name, ':'))
		json_string(j, name);
	else
		put_format(json_value(j), "\"tracepoint:%u\"", event);
}

/* What keeps a field's key from being one of the profiler's. A field's name is an identifier, so it
 * needs no escapes. */
static const char *key_prefix(const struct profile_field *field)
{
	static const char *const reserved[] = { "type", "cause", "innerWindowID" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (field->name[0] == reserved[i][0] && strcmp(field->name, reserved[i]) == 0)
			return "field_";
	return "";
}

/* The profiler groups the digits of an integer, which does not suit a pid. */
static bool is_integer(const struct profile_field *field)
{
	return field->is_number && !ends_with(field->name, "pid") && !ends_with(field->name, "tid");
}

static void put_table_label(struct buffer *b, const struct profile_field *fields, size_t count)
{
	put_u8(b, '"');
	for (size_t i = 0; i < count; i++)
		put_format(b, "%s%s={marker.data.%s%s}", i ? " " : "", fields[i].name,
			   key_prefix(&fields[i]), fields[i].name);
	put_u8(b, '"');
}

void put_marker_schema(struct json *j, const struct profile *profile, uint32_t event,
		       const struct profile_sample *sample)
{
	size_t count;
	const struct profile_field *fields =
		profile_schema(profile, profile->fields.items[sample->fields].schema, &count);

	json_begin_object(j, JSON_INLINE);
	put_marker_type(json_key(j, "name"), profile, event);
	json_literal(json_key(j, "display"),
		     "[\"marker-chart\",\"marker-table\",\"timeline-overview\"]");
	put_table_label(json_value(json_key(j, "tableLabel")), fields, count);
	json_begin_array(json_key(j, "data"), JSON_INLINE);
	for (const struct profile_field *field = fields; field < fields + count; field++) {
		json_begin_object(j, JSON_INLINE);
		put_format(json_value(json_key(j, "key")), "\"%s%s\"", key_prefix(field),
			   field->name);
		json_string(json_key(j, "label"), field->name);
		json_string(json_key(j, "format"), is_integer(field) ? "integer" : "string");
		json_bool(json_key(j, "searchable"), true);
		json_end_object(j);
	}
	json_end_array(j);
	json_end_object(j);
}

void put_marker_members(struct json *j, const struct profile *profile, uint32_t event,
			const struct profile_sample *sample)
{
	const struct profile_fields *given = &profile->fields.items[sample->fields];
	struct cursor values = cursor_over(given->values, given->size, false);
	size_t count;
	const struct profile_field *fields = profile_schema(profile, given->schema, &count);

	put_marker_type(json_key(j, "type"), profile, event);
	for (const struct profile_field *field = fields; given->size && field < fields + count;
	     field++) {
		json_prefixed_key(j, key_prefix(field), field->name);
		if (is_integer(field))
			json_literal(j, take_string(&values));
		else
			json_string(j, take_string(&values));
	}
}
