#include "symbol/jit/follow.h"

#include <unistd.h>

#include "base/hash.h"

enum { TAIL_SIZE = 512 };

struct jit_follower *jit_follower_new(void)
{
	struct jit_follower *follower = malloc(sizeof *follower);

	if (follower)
		*follower = (struct jit_follower){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return follower;
}

void jit_follower_free(struct jit_follower *follower)
{
	array_for (code, &follower->stretches) {
		jit_code_free(*code);
		free(*code);
	}
	array_free(&follower->stretches);
	free(follower);
}

static uint64_t hash_tail(int fd, uint64_t end)
{
	uint8_t bytes[TAIL_SIZE];
	size_t size = MIN(end, sizeof bytes);
	ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes, size, end - size));

	return hash_bytes(bytes, MAX(got, 0));
}

/* A JVM writes its whole map anew each time. The inode tells nothing, because a container's file
 * and the store's copy of it are the same file. */
static bool has_only_grown(const struct jit_follower *follower, int fd, uint64_t size)
{
	return size > follower->stamp.size &&
	       hash_tail(fd, follower->stamp.size) == follower->tail_hash;
}

/* A stretch is read again once as much has followed it. So a lookup searches O(log n) of them, and
 * no entry is read more than O(log n) times. */
static const struct jit_code *stretch_to_continue(const struct jit_code *code, uint64_t size)
{
	for (; code; code = code->older) {
		uint64_t start = code->older ? code->older->end.offset : 0;

		if (code->end.offset - start > size - MIN(code->end.offset, size))
			break;
	}
	return code;
}

void jit_follower_update(struct jit_follower *follower, int fd, bool is_dump)
{
	struct file_stamp stamp;

	if (!file_stamp_of_fd(fd, &stamp) || file_stamp_equal(&stamp, &follower->stamp) ||
	    !array_reserve(&follower->stretches, follower->stretches.count + 1))
		return;
	struct jit_code *code = calloc(1, sizeof *code);

	if (!code)
		return;
	follower->stretches.items[follower->stretches.count++] = code;
	if (has_only_grown(follower, fd, stamp.size))
		code->older = stretch_to_continue(follower->code, stamp.size);
	follower->stamp = stamp;
	follower->tail_hash = hash_tail(fd, stamp.size);
	(is_dump ? read_jitdump : read_jit_map)(code, fd);
	jit_code_index(code);
	follower->code = code;
}
