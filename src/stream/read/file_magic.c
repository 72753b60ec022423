#include "stream/read/file_magic.h"

#include "base/buffer.h"
#include "base/decompress.h"
#include "stream/read/resync.h"

#define MAGIC(at, text) at, sizeof(text) - 1, text
#define EXTRACT "extract the recording from it first"

static const struct file_magic {
	size_t offset, size;
	const char *magic, *what, *advice;
} known_magics[] = {
	{ MAGIC(0, "\177ELF"), "an ELF file", "to profile a program: perfreel record -- PROGRAM" },
	{ MAGIC(0, "version https://git-lfs"), "a Git LFS pointer",
	  "run 'git lfs pull' to fetch the real file" },
	{ MAGIC(0, "SIMPLEPERF"), "the output of 'simpleperf report-sample'",
	  "use the perf.data that it was made from" },
	{ MAGIC(0, "\x17\x08\x44tracing"), "a trace-cmd trace", "'trace-cmd report' reads it" },
	{ MAGIC(0, "DTiJ"), "a jitdump file",
	  "pass the recording instead; its jitdump files are found automatically" },
	{ MAGIC(0, "\xc1\x1f\xfc\xc1"), "a CTF stream", "read its directory with babeltrace2" },
	{ MAGIC(0, "PK\3\4"), "a zip archive", EXTRACT },
	{ MAGIC(257, "ustar"), "a tar archive", EXTRACT },
	{ MAGIC(0, "BZh"), "compressed with bzip2",
	  "decompress it first; note that 'perf archive' output holds only binaries" },
	{ MAGIC(0, "\x04\x22\x4d\x18"), "compressed with lz4", "decompress it first" },
	{ MAGIC(0, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "a file that starts with zeros",
	  "its writer may have died before it wrote the header" },
};

static bool is_text(const uint8_t *bytes, size_t size)
{
	/* The last UTF-8 character may be incomplete. */
	for (size_t at = 0, length; at < size; at += length) {
		length = utf8_length((const char *)bytes + at, size - at);
		if (!length)
			return at && size - at < 4;
		if (!is_text_byte(bytes[at]))
			return false;
	}
	return true;
}

/* Looks for a timestamp as `perf script` prints it: ".123456: ". */
static bool has_script_time(const char *text)
{
	for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
		size_t digits = strspn(dot + 1, "0123456789");

		if ((digits == 6 || digits == 9) && starts_with(dot + 1 + digits, ": "))
			return true;
	}
	return false;
}

static const char *describe_text(const char *text)
{
	const char *start = text + strspn(text, " \t\r\n");

	if (has_script_time(text))
		return "text, like that of 'perf script'";
	if (starts_with(start, "# ========") || starts_with(start, "# To display the perf.data"))
		return "text, like that of 'perf script' or 'perf report'";
	if (starts_with(start, "[ perf record"))
		return "text: the messages of 'perf record'";
	if (*start == '{' || *start == '[')
		return "text, like JSON";
	return *start == '<' ? "text, like HTML or SVG" : "text";
}

static bool fail_as(const char *name, const char *what, const char *advice, struct reel_error *err)
{
	fail(err, REEL_CORRUPT, "%.300s is not a perf.data recording: it is %s", name, what);
	return advise(err, "%s", advice);
}

bool fail_not_a_recording(const char *name, const uint8_t *head, size_t size,
			  struct reel_error *err)
{
	SCOPED_BUFFER text = { 0 };

	if (!size)
		return fail_as(name, "empty", "the recorder may have failed to start", err);
	for (const struct file_magic *i = known_magics; i < known_magics + ARRAY_SIZE(known_magics);
	     i++)
		if (size >= i->offset + i->size && memcmp(head + i->offset, i->magic, i->size) == 0)
			return fail_as(name, i->what, i->advice, err);
	if (compression_name(head, size))
		return fail_as(name, "compressed twice", "decompress it once first", err);
	if (!is_text(head, size))
		return fail_as(name, "binary data of some other kind",
			       "a recording starts with the magic PERFILE2", err);
	put_bytes(&text, head, size);
	return fail_as(name, describe_text(buffer_string(&text)),
		       "pass the binary file that 'record' wrote", err);
}
