#include "stream/read/wrapper.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "stream/read/decompress_limits.h"

struct wrapper {
	const struct codec *codec;
	bool is_whole;
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
};

struct codec {
	const char *name, *magic;
	size_t magic_size;
	/* Gets ready for a stream. A file may hold several in a row. */
	bool (*start)(struct wrapper *w);
	bool (*decode)(struct wrapper *w, struct cursor *in, uint8_t *out, size_t *size,
		       struct reel_error *err);
};

static bool fail_window(struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "its compression window is past the limit of %d MiB",
	     1 << (MAX_WINDOW_LOG - 20));
	return advise(err, "decompress it first");
}

static bool start_gzip(struct wrapper *w)
{
	const int with_gzip_header = 16;

	return (w->gzip.state ? inflateReset(&w->gzip)
			      : inflateInit2(&w->gzip, MAX_WBITS + with_gzip_header)) == Z_OK;
}

static bool decode_gzip(struct wrapper *w, struct cursor *in, uint8_t *out, size_t *size,
			struct reel_error *err)
{
	w->gzip.next_in = in->data + in->at;
	w->gzip.avail_in = cursor_left(in);
	w->gzip.next_out = out;
	w->gzip.avail_out = *size;
	int status = inflate(&w->gzip, Z_NO_FLUSH);

	in->at = in->size - w->gzip.avail_in;
	*size -= w->gzip.avail_out;
	w->is_whole = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
	       fail(err, REEL_CORRUPT, "%s", w->gzip.msg ?: "invalid data");
}

static bool start_xz(struct wrapper *w)
{
	return lzma_stream_decoder(&w->xz, (1 << MAX_WINDOW_LOG) + MIB, 0) == LZMA_OK;
}

static bool decode_xz(struct wrapper *w, struct cursor *in, uint8_t *out, size_t *size,
		      struct reel_error *err)
{
	w->xz.next_in = in->data + in->at;
	w->xz.avail_in = cursor_left(in);
	w->xz.next_out = out;
	w->xz.avail_out = *size;
	lzma_ret status = lzma_code(&w->xz, LZMA_RUN);

	in->at = in->size - w->xz.avail_in;
	*size -= w->xz.avail_out;
	w->is_whole = status == LZMA_STREAM_END;
	if (status == LZMA_MEMLIMIT_ERROR)
		return fail_window(err);
	return status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR ||
	       fail(err, REEL_CORRUPT, "invalid data");
}

static bool start_zstd(struct wrapper *w)
{
	w->zstd = w->zstd ?: ZSTD_createDCtx();
	return w->zstd &&
	       !ZSTD_isError(ZSTD_DCtx_setParameter(w->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static bool decode_zstd(struct wrapper *w, struct cursor *in, uint8_t *out, size_t *size,
			struct reel_error *err)
{
	ZSTD_inBuffer input = { in->data, in->size, in->at };
	ZSTD_outBuffer output = { out, *size, 0 };
	size_t status = ZSTD_decompressStream(w->zstd, &output, &input);

	in->at = input.pos;
	*size = output.pos;
	w->is_whole = status == 0;
	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		return fail_window(err);
	return !ZSTD_isError(status) || fail(err, REEL_CORRUPT, "%s", ZSTD_getErrorName(status));
}

static const struct codec codecs[] = {
	{ "gzip", "\x1f\x8b\x08", 3, start_gzip, decode_gzip },
	{ "xz", "\3757zXZ", 6, start_xz, decode_xz },
	{ "zstd", "\x28\xb5\x2f\xfd", 4, start_zstd, decode_zstd },
	/* A skippable frame, as pzstd starts with. */
	{ "zstd", "\x50\x2a\x4d\x18", 4, start_zstd, decode_zstd },
};

static const struct codec *find_codec(const uint8_t *head, size_t size)
{
	for (const struct codec *codec = codecs; codec < codecs + ARRAY_SIZE(codecs); codec++)
		if (size >= codec->magic_size && memcmp(head, codec->magic, codec->magic_size) == 0)
			return codec;
	return NULL;
}

const char *wrapper_name(const uint8_t *head, size_t size)
{
	const struct codec *codec = find_codec(head, size);

	return codec ? codec->name : NULL;
}

struct wrapper *wrapper_new(const uint8_t *head, size_t size, struct reel_error *err)
{
	struct wrapper *w = NEW(struct wrapper, err);

	if (w)
		*w = (struct wrapper){ .codec = find_codec(head, size), .is_whole = true };
	return w;
}

void wrapper_free(struct wrapper *w)
{
	if (!w)
		return;
	inflateEnd(&w->gzip);
	lzma_end(&w->xz);
	ZSTD_freeDCtx(w->zstd);
	free(w);
}

bool wrapper_decode(struct wrapper *w, struct cursor *in, uint8_t *out, size_t *size,
		    struct reel_error *err)
{
	size_t room = *size;

	if (w->is_whole) {
		*size = 0;
		/* Zeros may pad a stream. */
		while (cursor_left(in) && !in->data[in->at])
			in->at++;
		if (!cursor_left(in))
			return true;
		if (!w->codec->start(w))
			return fail_no_memory(err);
	}
	*size = room;
	return w->codec->decode(w, in, out, size, err);
}

bool wrapper_is_whole(const struct wrapper *w)
{
	return w->is_whole;
}
