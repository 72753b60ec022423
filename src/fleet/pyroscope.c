#include "fleet/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/file.h"
#include "export/pprof.h"
#include "fleet/http.h"

/* A server's default limits on one profile. The size is uncompressed. */
enum { MAX_PIECE_SAMPLES = 16000, MAX_PIECE_SIZE = 4 << 20 };

struct pyroscope {
	struct destination destination;
	struct http_client *client;
	/* How far the last summary got, so that a retry repeats no piece that has arrived. */
	uint64_t id;
	size_t rows_done, pieces_done;
};

/* Some rows of one event. The server names a profile after one of its sample types, so each event
 * goes alone. */
struct pyroscope_piece {
	struct profile view; /* borrows all else from the summary */
	struct profile_row *rows;
	struct profile_event *events;
	struct buffer body;
};

static void piece_free(struct pyroscope_piece *piece)
{
	free(piece->rows);
	free(piece->events);
	buffer_free(&piece->body);
}

static int compare_events(const void *first, const void *second, void *summary)
{
	const struct profile_row *a = first, *b = second;

	return COMPARE(profile_labels_of(summary, a)->event, profile_labels_of(summary, b)->event)
		       ?: COMPARE(a->labels, b->labels) ?: COMPARE(a->stack, b->stack);
}

static bool piece_init(struct pyroscope_piece *piece, const struct profile *summary,
		       struct reel_error *err)
{
	if (!(piece->rows = allocate(summary->rows.count, sizeof *piece->rows, err)) ||
	    !(piece->events = allocate(summary->events.count, sizeof *piece->events, err)))
		return false;
	memcpy(piece->rows, summary->rows.items, summary->rows.count * sizeof *piece->rows);
	qsort_r(piece->rows, summary->rows.count, sizeof *piece->rows, compare_events,
		(void *)summary);
	piece->view = *summary;
	piece->view.events.items = piece->events;
	return true;
}

static bool encode_piece(struct pyroscope_piece *piece, struct reel_error *err)
{
	SCOPED_CLOSE int fd = memfd_create("pprof", MFD_CLOEXEC);
	struct output_file out = { .fd = fd, .is_stream = true, .path = "a profile to memory" };

	piece->body.size = 0;
	return (fd >= 0 || fail_errno(err, "cannot create a file in memory")) &&
	       pprof_export(&piece->view, &(struct pprof_options){ 0 }, &out, err) &&
	       ((lseek(fd, 0, SEEK_SET) == 0 && read_rest(fd, &piece->body)) ||
		fail_no_memory(err));
}

/* gzip ends with it. */
static uint32_t uncompressed_size(const struct buffer *gzip)
{
	return le32toh(load_u32(gzip->data + gzip->size - sizeof(uint32_t), false));
}

/* Takes as many of the rows that are not done as the server allows. */
static bool next_piece(const struct pyroscope *server, const struct profile *summary,
		       struct pyroscope_piece *piece, struct reel_error *err)
{
	struct profile_row *rows = piece->rows + server->rows_done;
	size_t left = MIN(summary->rows.count - server->rows_done, MAX_PIECE_SAMPLES), count = 1;
	uint32_t event = profile_labels_of(summary, rows)->event;

	while (count < left && profile_labels_of(summary, rows + count)->event == event)
		count++;
	memset(piece->events, 0, summary->events.count * sizeof *piece->events);
	piece->events[event] = summary->events.items[event];
	/* The server takes profiles of one series and one millisecond for replicas. */
	piece->view.origin.wall = summary->origin.wall;
	piece->view.origin.wall.first += server->pieces_done * NS_PER_MS;
	piece->view.origin.wall.last += server->pieces_done * NS_PER_MS;
	piece->view.rows.items = rows;
	for (piece->view.rows.count = count; encode_piece(piece, err); piece->view.rows.count /= 2)
		if (piece->view.rows.count == 1 ||
		    uncompressed_size(&piece->body) <= MAX_PIECE_SIZE)
			return true;
	return false;
}

/* The other labels are on the samples, where they need no quoting. */
static void put_target(struct buffer *out, const struct pyroscope *server,
		       const struct profile *piece)
{
	const struct profile_origin *origin = &piece->origin;
	const char *service =
		label_string(profile_labels_of(piece, piece->rows.items), "service_name", "");

	put_format(out, "%s/ingest?name=", http_path(server->client));
	for (const char *at = *service ? service : "perfreel"; *at; at++)
		put_u8(out, isalnum((uint8_t)*at) || strchr("-./", *at) ? *at : (char)'_');
	put_format(out, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=perfreel",
		   origin->wall.first / NS_PER_SECOND, origin->wall.last / NS_PER_SECOND + 1);
}

static enum send_status classify(const struct http_reply *reply, struct reel_error *err)
{
	/* Every failure behind the handler is a 422, with its own code only in the text. */
	bool is_invalid = reply->status == 422 && strstr(reply->text, "invalid_argument");

	error_prefix(err, "Pyroscope");
	if (is_invalid || reply->status == 400 || reply->status == 413) {
		if (strstr(reply->text, "ingestion window"))
			advise(err,
			       "raise the server's -validation.reject-older-than, and push the "
			       "recording again with --force");
		return SEND_REJECTED;
	}
	return reply->is_transient || reply->status == 422 ? SEND_RETRY : SEND_BLOCKED;
}

static enum send_status post_piece(const struct pyroscope *server,
				   const struct pyroscope_piece *piece, struct reel_error *err)
{
	static const char *const headers[] = { "Content-Type: application/octet-stream", NULL };
	SCOPED_BUFFER target = { 0 };
	struct http_reply reply;

	put_target(&target, server, &piece->view);
	const struct http_request request = { .target = buffer_string(&target),
					      .headers = headers,
					      .body = piece->body.data,
					      .size = piece->body.size };

	if (!buffer_check(&target, err))
		return SEND_RETRY;
	return http_post(server->client, &request, &reply, err) ? SEND_DONE : classify(&reply, err);
}

static enum send_status pyroscope_send(struct destination *self, const struct profile *summary,
				       size_t count, struct reel_error *err)
{
	struct pyroscope *server = (struct pyroscope *)self;
	SCOPED(piece_free) struct pyroscope_piece piece = { 0 };

	assert(count == 1);
	if (server->id != summary->origin.id)
		server->rows_done = server->pieces_done = 0;
	server->id = summary->origin.id;
	if (!piece_init(&piece, summary, err))
		return SEND_RETRY;
	while (server->rows_done < summary->rows.count) {
		enum send_status status = next_piece(server, summary, &piece, err)
						  ? post_piece(server, &piece, err)
						  : SEND_RETRY;

		if (status != SEND_DONE)
			return status;
		server->rows_done += piece.view.rows.count;
		server->pieces_done++;
	}
	server->id = 0;
	return SEND_DONE;
}

static void pyroscope_close(struct destination *self)
{
	http_close(((struct pyroscope *)self)->client);
	free(self);
}

struct destination *pyroscope_open(const struct destination_options *options,
				   struct reel_error *err)
{
	const struct http_options http = { .password_file = options->password_file,
					   .ca_file = options->ca_file,
					   .cancel = options->cancel };
	bool has_tls = starts_with(options->url, "pyroscope+https:");

	if (options->create) {
		fail(err, REEL_INVALID, "--create is for ClickHouse; Pyroscope needs no tables");
		return NULL;
	}
	SCOPED_FREE struct pyroscope *server = NEW(struct pyroscope, err);

	if (!server || !(server->client = http_open(options->url, has_tls ? "https" : "http",
						    has_tls ? 443 : 4040, &http, err)))
		return NULL;
	server->destination = (struct destination){ .max_batch = 1,
						    .counts_repeats = true,
						    .send = pyroscope_send,
						    .close = pyroscope_close };
	return &MOVE(server)->destination;
}
