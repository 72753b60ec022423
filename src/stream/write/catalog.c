#include "stream/write/catalog.h"

#include <linux/perf_event.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", from a little-endian writer */

enum { PLACE_SIZE = 16 }; /* an offset and a size */

static size_t attr_size(const struct catalog *catalog)
{
	size_t size = PERF_ATTR_SIZE_VER0;

	array_for (event, &catalog->events)
		size = MAX(size, event->attr.size);
	return size;
}

static size_t feature_table_size(const struct catalog *catalog)
{
	size_t size = 0;

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		size += catalog->features[bit].is_present * PLACE_SIZE;
	return size;
}

static size_t attr_table_size(const struct catalog *catalog)
{
	return catalog->events.count * (attr_size(catalog) + PLACE_SIZE);
}

static size_t foreign_size(const struct section *section)
{
	return section->offset ? 0 : align_up(section->bytes.size, 8);
}

size_t catalog_tail_size(const struct catalog *catalog)
{
	size_t size = feature_table_size(catalog) + attr_table_size(catalog);

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		size += foreign_size(&catalog->features[bit]);
	array_for (event, &catalog->events)
		size += foreign_size(&event->ids);
	return size;
}

/* Sections that follow the tables. */
struct cargo {
	uint64_t offset;
	struct buffer bytes;
};

static void put_place(struct buffer *table, const struct section *section, struct cargo *cargo)
{
	put_u64(table, section->offset ?: cargo->offset + cargo->bytes.size);
	put_u64(table, section->bytes.size);
	if (section->offset)
		return;
	put_bytes(&cargo->bytes, section->bytes.data, section->bytes.size);
	put_repeated(&cargo->bytes, 0, -section->bytes.size % 8);
}

/* perf finds the ids right after attr.size bytes, so every attr must claim its whole slot. */
static void put_attr(struct buffer *table, const struct buffer *attr, size_t size)
{
	size_t start = table->size;

	put_bytes(table, attr->data, attr->size);
	put_repeated(table, 0, size - attr->size);
	if (!table->failed)
		store_u32(table->data + start + offsetof(struct perf_event_attr, size), size,
			  table->swap);
}

void put_file_magic(struct buffer *b, uint64_t header_size)
{
	put_u64(b, MAGIC);
	put_u64(b, header_size);
}

void catalog_put_tail(const struct catalog *catalog, uint64_t data_start, uint64_t data_end,
		      struct buffer *tail, struct buffer *header)
{
	uint64_t attrs_start = data_end + feature_table_size(catalog);
	uint64_t bitmap[FEATURE_COUNT / 64] = { 0 };
	struct cargo cargo = { .offset = attrs_start + attr_table_size(catalog) };
	size_t slot_attr_size = attr_size(catalog);

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
		if (!catalog->features[bit].is_present)
			continue;
		bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
		put_place(tail, &catalog->features[bit], &cargo);
	}
	array_for (event, &catalog->events) {
		put_attr(tail, &event->attr, slot_attr_size);
		put_place(tail, &event->ids, &cargo);
	}
	put_bytes(tail, cargo.bytes.data, cargo.bytes.size);
	tail->failed |= cargo.bytes.failed;
	buffer_free(&cargo.bytes);

	put_file_magic(header, FILE_HEADER_SIZE);
	put_u64(header, slot_attr_size + PLACE_SIZE);
	put_u64(header, attrs_start);
	put_u64(header, attr_table_size(catalog));
	put_u64(header, data_start);
	put_u64(header, data_end - data_start);
	put_repeated(header, 0, PLACE_SIZE); /* the obsolete event_types section */
	for (size_t word = 0; word < ARRAY_SIZE(bitmap); word++)
		put_u64(header, bitmap[word]);
}

void catalog_free(struct catalog *catalog)
{
	array_for (event, &catalog->events) {
		buffer_free(&event->attr);
		buffer_free(&event->ids.bytes);
	}
	array_free(&catalog->events);
	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		buffer_free(&catalog->features[bit].bytes);
}
