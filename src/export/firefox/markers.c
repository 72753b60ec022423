#include "export/firefox/markers.h"

void put_marker_type(struct buffer *b, const struct stream_event *event)
{
	/* The profiler has types of its own, none of them with a colon. */
	if (strchr(event->name, ':'))
		put_json_text(b, event->name);
	else
		put_format(b, "\"tracepoint:%u\"", event->index);
}

/* A field's name is an identifier, so it needs no escapes. */
static void put_key(struct buffer *b, const struct field *field)
{
	static const char *const reserved[] = { "type", "cause", "innerWindowID" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (field->name[0] == reserved[i][0] && strcmp(field->name, reserved[i]) == 0)
			put_text(b, "field_");
	put_text(b, field->name);
}

/* The profiler parts the thousands of an integer, which does not suit the id of a thread. */
static bool is_integer(const struct field *field)
{
	return field->kind == FIELD_NUMBER && !field->is_address &&
	       !ends_with(field->name, "pid") && !ends_with(field->name, "tid");
}

static void put_summary(struct buffer *b, const char *key, const struct tracepoint *tracepoint)
{
	put_format(b, ",\"%s\":\"", key);
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		put_format(b, "%s%s={marker.data.", i > tracepoint->common_count ? " " : "",
			   tracepoint->fields[i].name);
		put_key(b, &tracepoint->fields[i]);
		put_u8(b, '}');
	}
	put_u8(b, '"');
}

void put_marker_schema(struct buffer *b, const struct stream_event *event)
{
	const struct tracepoint *tracepoint = event->tracepoint ?: &(const struct tracepoint){ 0 };

	put_text(b, "{\"name\":");
	put_marker_type(b, event);
	put_text(b, ",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"]");
	put_summary(b, "tableLabel", tracepoint);
	put_text(b, ",\"data\":[");
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		const struct field *field = &tracepoint->fields[i];

		put_text(b, i > tracepoint->common_count ? ",{\"key\":\"" : "{\"key\":\"");
		put_key(b, field);
		put_format(b, "\",\"label\":\"%s\",\"format\":\"%s\",\"searchable\":true}",
			   field->name, is_integer(field) ? "integer" : "string");
	}
	put_text(b, "]}");
}

void put_marker_fields(struct buffer *b, const struct resolved_sample *sample)
{
	const struct tracepoint *tracepoint = sample->event->tracepoint;
	struct sample decoded;

	if (!tracepoint || !sample_decode(sample->record, &decoded) || !decoded.raw_size)
		return;
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		const struct field *field = &tracepoint->fields[i];

		put_text(b, ",\"");
		put_key(b, field);
		put_text(b, "\":");
		if (is_integer(field))
			put_field_value(b, field, decoded.raw, decoded.raw_size);
		else
			put_field_as_json_string(b, field, decoded.raw, decoded.raw_size);
	}
}
