#include "base/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { OUTPUT_CHUNK = 64 * KIB };

struct decompressor {
	const struct codec *codec;
	bool at_end;
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
};

struct codec {
	const char *name, *magic;
	size_t magic_size;
	/* Prepares to decode a stream. It is called again for each concatenated stream. */
	bool (*start)(struct decompressor *d);
	bool (*decode)(struct decompressor *d, struct cursor *in, uint8_t *out, size_t *size,
		       struct reel_error *err);
};

static bool fail_window(struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "its compression window is past the limit of %d MiB",
	     1 << (MAX_WINDOW_LOG - 20));
	return advise(err, "decompress it first");
}

static bool start_gzip(struct decompressor *d)
{
	const int with_gzip_header = 16;

	return (d->gzip.state ? inflateReset(&d->gzip)
			      : inflateInit2(&d->gzip, MAX_WBITS + with_gzip_header)) == Z_OK;
}

static bool decode_gzip(struct decompressor *d, struct cursor *in, uint8_t *out, size_t *size,
			struct reel_error *err)
{
	d->gzip.next_in = in->data + in->at;
	d->gzip.avail_in = cursor_left(in);
	d->gzip.next_out = out;
	d->gzip.avail_out = *size;
	int status = inflate(&d->gzip, Z_NO_FLUSH);

	in->at = in->size - d->gzip.avail_in;
	*size -= d->gzip.avail_out;
	d->at_end = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
	       fail(err, REEL_CORRUPT, "%s", d->gzip.msg ?: "invalid data");
}

static bool start_xz(struct decompressor *d)
{
	return lzma_stream_decoder(&d->xz, (1 << MAX_WINDOW_LOG) + MIB, 0) == LZMA_OK;
}

static bool decode_xz(struct decompressor *d, struct cursor *in, uint8_t *out, size_t *size,
		      struct reel_error *err)
{
	d->xz.next_in = in->data + in->at;
	d->xz.avail_in = cursor_left(in);
	d->xz.next_out = out;
	d->xz.avail_out = *size;
	lzma_ret status = lzma_code(&d->xz, LZMA_RUN);

	in->at = in->size - d->xz.avail_in;
	*size -= d->xz.avail_out;
	d->at_end = status == LZMA_STREAM_END;
	if (status == LZMA_MEMLIMIT_ERROR)
		return fail_window(err);
	return status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR ||
	       fail(err, REEL_CORRUPT, "invalid data");
}

static bool start_zstd(struct decompressor *d)
{
	d->zstd = d->zstd ?: ZSTD_createDCtx();
	return d->zstd &&
	       !ZSTD_isError(ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static bool decode_zstd(struct decompressor *d, struct cursor *in, uint8_t *out, size_t *size,
			struct reel_error *err)
{
	ZSTD_inBuffer input = { .src = in->data, .size = in->size, .pos = in->at };
	ZSTD_outBuffer output = { .dst = out, .size = *size };
	size_t status = ZSTD_decompressStream(d->zstd, &output, &input);

	in->at = input.pos;
	*size = output.pos;
	d->at_end = status == 0;
	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		return fail_window(err);
	return !ZSTD_isError(status) || fail(err, REEL_CORRUPT, "%s", ZSTD_getErrorName(status));
}

static const struct codec codecs[] = {
	{ "gzip", "\x1f\x8b\x08", 3, start_gzip, decode_gzip },
	{ "xz", "\3757zXZ", 6, start_xz, decode_xz },
	{ "zstd", "\x28\xb5\x2f\xfd", 4, start_zstd, decode_zstd },
	/* pzstd starts its output with a skippable frame. */
	{ "zstd", "\x50\x2a\x4d\x18", 4, start_zstd, decode_zstd },
};

static const struct codec *find_codec(const uint8_t *head, size_t size)
{
	for (const struct codec *codec = codecs; codec < codecs + ARRAY_SIZE(codecs); codec++)
		if (size >= codec->magic_size && memcmp(head, codec->magic, codec->magic_size) == 0)
			return codec;
	return NULL;
}

const char *compression_name(const uint8_t *head, size_t size)
{
	const struct codec *codec = find_codec(head, size);

	return codec ? codec->name : NULL;
}

struct decompressor *decompressor_new(const uint8_t *head, size_t size, struct reel_error *err)
{
	const struct codec *codec = find_codec(head, size);

	if (!codec) {
		fail(err, REEL_CORRUPT, "the data is not gzip, xz or zstd");
		return NULL;
	}
	struct decompressor *d = NEW(struct decompressor, err);
	if (d)
		*d = (struct decompressor){ .codec = codec, .at_end = true };
	return d;
}

void decompressor_free(struct decompressor *d)
{
	if (!d)
		return;
	inflateEnd(&d->gzip);
	lzma_end(&d->xz);
	ZSTD_freeDCtx(d->zstd);
	free(d);
}

bool decompressor_run(struct decompressor *d, struct cursor *in, uint8_t *out, size_t *size,
		      struct reel_error *err)
{
	size_t room = *size;

	if (d->at_end) {
		*size = 0;
		/* Zeros may pad a stream. */
		while (cursor_left(in) && !in->data[in->at])
			in->at++;
		if (!cursor_left(in))
			return true;
		if (!d->codec->start(d))
			return fail_no_memory(err);
	}
	*size = room;
	return d->codec->decode(d, in, out, size, err);
}

bool decompressor_at_end(const struct decompressor *d)
{
	return d->at_end;
}

DEFINE_SCOPED(decompressor_cleanup, struct decompressor, decompressor_free)

bool decompress_all(struct cursor in, size_t max_size, struct buffer *into, struct reel_error *err)
{
	SCOPED(decompressor_cleanup)
	struct decompressor *d = decompressor_new(in.data + in.at, cursor_left(&in), err);
	size_t start = into->size;

	if (!d)
		return false;
	while (cursor_left(&in) || !d->at_end) {
		size_t size = OUTPUT_CHUNK, consumed = in.at;
		uint8_t *out = buffer_room(into, size);

		if (!out)
			return fail_no_memory(err);
		if (!decompressor_run(d, &in, out, &size, err))
			return false;
		into->size += size;
		if (into->size - start > max_size)
			return fail(err, REEL_UNSUPPORTED,
				    "it decompresses to more than the limit of %zu bytes",
				    max_size);
		if (!size && in.at == consumed && !d->at_end)
			return fail(err, REEL_CORRUPT, "its %s stream is truncated",
				    d->codec->name);
	}
	return true;
}
