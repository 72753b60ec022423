#include "stream/read/peek.h"

#include <fcntl.h>

#include "format/feature.h"
#include "format/wall_clock.h"

/* A file with more attrs or anchors than fit is left to the reader. */
enum { PEEK_SIZE = 4096 };

struct section {
	uint64_t offset, size;
};

struct stored_header {
	char magic[8];
	uint64_t size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[FEATURE_COUNT / 64];
};

static struct cursor read_section(int fd, struct section section, uint8_t bytes[static PEEK_SIZE])
{
	bool ok = section.size <= PEEK_SIZE &&
		  pread(fd, bytes, section.size, section.offset) == (ssize_t)section.size;

	return ok ? cursor_over(bytes, section.size, false) : (struct cursor){ .failed = true };
}

static struct cursor read_feature(int fd, const struct stored_header *header, enum feature feature,
				  uint8_t bytes[static PEEK_SIZE])
{
	uint64_t bit = UINT64_C(1) << feature;
	uint64_t entry =
		header->data.offset + header->data.size +
		sizeof(struct section) * __builtin_popcountll(header->features[0] & (bit - 1));
	struct section section;

	return header->features[0] & bit &&
			       pread(fd, &section, sizeof section, entry) == sizeof section
		       ? read_section(fd, section, bytes)
		       : (struct cursor){ .failed = true };
}

/* Such a sample weighs what its counters rose by since the last, which may be in another file. */
static bool may_read_counters(struct cursor attrs, uint64_t attr_size)
{
	while (cursor_left(&attrs) && !attrs.failed) {
		struct cursor attr = take_part(&attrs, attr_size);

		take_bytes(&attr, offsetof(struct perf_event_attr, sample_type));
		if (take_u64(&attr) & PERF_SAMPLE_READ || attr.failed)
			return true;
	}
	return attrs.failed;
}

struct wall_extent peek_wall_extent(const char *path)
{
	SCOPED_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	SCOPED(wall_clock_free) struct wall_clock clock = { 0 };
	struct stored_header header;
	uint8_t bytes[PEEK_SIZE];

	if (pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.magic, "PERFILE2", sizeof header.magic) != 0 ||
	    header.size != sizeof header || !header.data.size ||
	    !wall_clock_take_feature(&clock,
				     read_feature(fd, &header, FEATURE_CLOCK_DATA, bytes)) ||
	    !clock.is_ours ||
	    may_read_counters(read_section(fd, header.attrs, bytes), header.attr_size))
		return (struct wall_extent){ 0 };
	struct cursor times = read_feature(fd, &header, FEATURE_SAMPLE_TIME, bytes);
	uint64_t first = take_u64(&times), last = take_u64(&times);

	return wall_clock_extent(&clock, first, last);
}
