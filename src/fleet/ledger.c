#include "fleet/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/output_file.h"

/* At a file a minute, KEPT_LINES last 45 days. */
enum { LINE_SIZE = sizeof "0123456789abcdef\n" - 1, KEPT_LINES = 1 << 16 };

static bool read_lines(const struct ledger *ledger, struct buffer *text, struct reel_error *err)
{
	return read_file(AT_FDCWD, ledger->path, text) || errno == ENOENT ||
	       fail_errno(err, "cannot read %s", ledger->path);
}

/* A line that a crash or a full disk cut short matches no id. */
static bool recall(struct ledger *ledger, const char *line, struct reel_error *err)
{
	map_free(&ledger->ids);
	for (; *line; line += *line != 0) {
		if (!map_insert(&ledger->ids, strtoull(line, NULL, 16)))
			return fail_no_memory(err);
		line = strchrnul(line, '\n');
	}
	return true;
}

bool ledger_open(struct ledger *ledger, const char *dir, bool recalls, struct reel_error *err)
{
	SCOPED_BUFFER text = { 0 };

	ledger->recalls = recalls;
	if (asprintf(&ledger->path, "%s/.pushed", dir) < 0) {
		ledger->path = NULL;
		return fail_no_memory(err);
	}
	return !recalls ||
	       (read_lines(ledger, &text, err) && recall(ledger, buffer_string(&text), err));
}

void ledger_close(struct ledger *ledger)
{
	free(MOVE(ledger->path));
	map_free(&ledger->ids);
}

static bool forget_oldest(struct ledger *ledger, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_BUFFER text = { 0 };

	if (!read_lines(ledger, &text, err))
		return false;
	size_t size = MIN(text.size, (size_t)KEPT_LINES * LINE_SIZE);
	const char *kept = buffer_string(&text) + text.size - size;

	return buffer_check(&text, err) && output_file_open(&out, ledger->path, 0666, err) &&
	       output_file_write(&out, kept, size, err) && output_file_commit(&out, err) &&
	       (!ledger->recalls || recall(ledger, kept, err));
}

bool ledger_add(struct ledger *ledger, uint64_t id, struct reel_error *err)
{
	/* Opened each time, because another process may have replaced it. */
	SCOPED_CLOSE int fd =
		open(ledger->path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);

	if (!map_insert(&ledger->ids, id))
		return fail_no_memory(err);
	if (fd < 0 || dprintf(fd, "%016" PRIx64 "\n", id) < 0)
		return fail_write(err, ledger->path);
	return lseek(fd, 0, SEEK_CUR) < (off_t)2 * KEPT_LINES * LINE_SIZE ||
	       forget_oldest(ledger, err);
}
