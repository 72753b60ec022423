/* An HTTP client for one server. It keeps its connection, checks certificates, follows no redirect,
 * and bounds every wait. Not thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

#define HTTP_CREDENTIALS_ADVICE \
	"check the URL's user, and the password in PERFREEL_PASSWORD or PERFREEL_PASSWORD_FILE"

/* Zeroed means the defaults. The strings are needed only while the client is opened. */
struct http_options {
	/* NULL: $PERFREEL_PASSWORD_FILE, and without that the password is $PERFREEL_PASSWORD. */
	const char *password_file;
	const char *ca_file; /* NULL: $PERFREEL_CA_FILE, or else the system's authorities */
	/* For a URL without one. With no user at all, a password is sent as a bearer token. */
	const char *default_user;
	/* How long the server may stay silent. $PERFREEL_HTTP_TIMEOUT overrides it. 0: 30 s. */
	unsigned timeout_seconds;
	const atomic_bool *cancel; /* may be NULL; once it is set, requests fail with ECANCELED */
};

struct http_client;

/* `scheme` is "http" or "https", and replaces that of the URL: SCHEME://[USER@]HOST[:PORT][/PATH].
 * A URL that may hold a password is refused, and no error quotes it. Nothing is sent yet. */
struct http_client *http_open(const char *url, const char *scheme, unsigned default_port,
			      const struct http_options *options, struct reel_error *err);
/* Accepts NULL. */
void http_close(struct http_client *client);
DEFINE_SCOPED(http_cleanup, struct http_client, http_close)

/* The URL's path, still percent-encoded, without its trailing slashes: "" or "/a/b". */
const char *http_path(const struct http_client *client);

struct http_request {
	const char *target;	    /* the whole path and query: "/ingest?name=a" */
	const char *const *headers; /* "Name: value", up to a NULL; may be NULL */
	const void *body;
	size_t size;
	/* May be NULL. It is given the body of a 2xx reply, decompressed, in pieces as they come.
	 */
	bool (*receive)(void *context, const void *bytes, size_t size, struct reel_error *err);
	void *context;
};

struct http_reply {
	long status; /* 0 if none came */
	/* After a failure, whether to try again: the network failed, or the status is 408, 429 or
	 * 5xx. A bad certificate, a refusal and a failure of `receive` are not transient. */
	bool is_transient;
	char text[2048]; /* the start of a body that was not given to `receive`; untrusted */
};

/* Succeeds if a whole 2xx reply came. The error does not name the server. */
bool http_post(struct http_client *client, const struct http_request *request,
	       struct http_reply *reply, struct reel_error *err);

/* Appends the text percent-encoded, as a value in a URL's query. */
void put_url_encoded(struct buffer *b, const char *text);
