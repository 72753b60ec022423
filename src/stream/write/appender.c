#include "stream/write/appender.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/output_file.h"

/* Reserving ahead saves system calls, but leaves this much disk space unused after a kill. */
#define RESERVE_AHEAD MIB

bool appender_append(struct appender *out, const void *bytes, size_t size, struct reel_error *err)
{
	if (out->is_broken)
		return fail(err, REEL_SYSTEM, "cannot write to %s after a failed write", out->name);
	if (out->is_file ? write_all_at(out->fd, bytes, size, out->size)
			 : write_all(out->fd, bytes, size)) {
		out->size += size;
		return true;
	}
	fail_write(err, out->name);
	out->is_broken = !out->is_file || ftruncate(out->fd, out->size) != 0;
	return false;
}

bool appender_overwrite(struct appender *out, const void *bytes, size_t size, uint64_t offset,
			struct reel_error *err)
{
	return write_all_at(out->fd, bytes, size, offset) || fail_write(err, out->name);
}

static bool reserve_up_to(struct appender *out, uint64_t end)
{
	struct rlimit limit;

	/* Most filesystems let fallocate exceed this limit, although writes there then fail. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur) {
		errno = EFBIG;
		return false;
	}
	if (TEMP_FAILURE_RETRY(
		    fallocate(out->fd, FALLOC_FL_KEEP_SIZE, out->size, end - out->size)) &&
	    (errno == ENOSPC || errno == EDQUOT))
		return false;
	out->reserved_end = end;
	return true;
}

bool appender_reserve(struct appender *out, size_t size, struct reel_error *err)
{
	uint64_t end = out->size + size;

	return end <= out->reserved_end || reserve_up_to(out, end + MIN(end, RESERVE_AHEAD)) ||
	       reserve_up_to(out, end) || fail_write(err, out->name);
}

bool appender_unreserve(struct appender *out, struct reel_error *err)
{
	return out->reserved_end <= out->size || ftruncate(out->fd, out->size) == 0 ||
	       fail_write(err, out->name);
}
