#include "format/mark.h"

#include "format/encode.h"

static const char magic[8] = { 'P', 'E', 'R', 'F', 'R', 'E', 'E', 'L' };

bool mark_decode(const struct record *record, struct mark *mark)
{
	if (record->type != RECORD_FINISHED_ROUND)
		return false;
	struct cursor c = record_body(record);
	const uint8_t *found = take_bytes(&c, sizeof magic);

	mark->kind = take_u32(&c);
	mark->version = take_u32(&c);
	mark->body = take_part(&c, cursor_left(&c));
	return found && !c.failed && memcmp(found, magic, sizeof magic) == 0;
}

size_t mark_begin(struct buffer *b, enum mark_kind kind, uint32_t version)
{
	size_t start = record_begin(b, RECORD_FINISHED_ROUND, 0);

	put_bytes(b, magic, sizeof magic);
	put_u32(b, kind);
	put_u32(b, version);
	return start;
}
