#include "format/ext_record.h"

#include "format/encode.h"

static const char magic[8] = { 'P', 'E', 'R', 'F', 'R', 'E', 'E', 'L' };

bool ext_record_decode(const struct record *record, struct ext_record *ext)
{
	if (record->type != RECORD_FINISHED_ROUND)
		return false;
	struct cursor c = record_body(record);
	const uint8_t *found = take_bytes(&c, sizeof magic);

	ext->kind = take_u32(&c);
	ext->version = take_u32(&c);
	ext->body = take_part(&c, cursor_left(&c));
	return found && !c.failed && memcmp(found, magic, sizeof magic) == 0;
}

size_t ext_record_begin(struct buffer *b, enum ext_record_kind kind, uint32_t version)
{
	size_t start = record_begin(b, RECORD_FINISHED_ROUND, 0);

	put_bytes(b, magic, sizeof magic);
	put_u32(b, kind);
	put_u32(b, version);
	return start;
}
