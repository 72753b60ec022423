#include "fleet/http.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/units.h"
#include "fleet/libcurl.h"

enum {
	DEFAULT_TIMEOUT_SECONDS = 30,
	MAX_CONNECT_SECONDS = 10,
	STALL_BYTES_PER_SECOND = 64, /* a slower transfer counts as silence */
};

struct http_client {
	struct libcurl curl;
	CURL *easy;
	struct arena strings;
	const char *origin; /* "https://host:8443" */
	const char *path, *user;
	const atomic_bool *cancel;
	char failure[CURL_ERROR_SIZE];
};

struct http_transfer {
	struct http_client *client;
	const struct http_request *request;
	struct http_reply *reply;
	struct reel_error *err;
	bool was_refused; /* by request->receive, which has set the error */
};

#define SET(client, option, value) \
	((client)->curl.easy_setopt((client)->easy, CURLOPT_##option, value) == CURLE_OK)

static const char *setting(const char *given, const char *variable)
{
	const char *value = given ?: secure_getenv(variable);

	return value && *value ? value : NULL;
}

/* A password that holds a slash makes the rest of the authority look like a path, so this goes by
 * the text and not by what a parser makes of it. */
static bool check_no_password(const char *url, struct reel_error *err)
{
	const char *authority = strstr(url, "://") ?: url, *at = strrchr(authority, '@');

	if (at && at > authority && memchr(authority + 1, ':', at - authority - 1))
		fail(err, REEL_INVALID,
		     "the URL holds a password, which other users can see in ps");
	else if (strpbrk(url, "?#"))
		fail(err, REEL_INVALID, "the URL must have no query or fragment");
	else
		return true;
	return advise(err, "give a password in PERFREEL_PASSWORD, or in a file that "
			   "PERFREEL_PASSWORD_FILE names");
}

/* NULL if the URL lacks the part. */
static char *url_part(struct http_client *client, CURLU *url, CURLUPart part, unsigned flags)
{
	char *text = NULL;

	if (client->curl.url_get(url, part, &text, flags) != CURLUE_OK)
		return NULL;
	char *copy = arena_strdup(&client->strings, text);

	client->curl.free(text);
	return copy;
}

static bool parse_url(struct http_client *client, const char *text, const char *scheme,
		      unsigned default_port, struct reel_error *err)
{
	CURLU *url = client->curl.url();
	char *host = NULL, *port = NULL, *path = NULL;
	SCOPED_BUFFER origin = { 0 };

	if (url && !strstr(text, ":///") &&
	    client->curl.url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
		host = url_part(client, url, CURLUPART_HOST, 0);
		port = url_part(client, url, CURLUPART_PORT, 0);
		path = url_part(client, url, CURLUPART_PATH, 0);
		client->user = url_part(client, url, CURLUPART_USER, CURLU_URLDECODE);
	}
	client->curl.url_cleanup(url);
	if (!host || !*host || !path) {
		fail(err, REEL_INVALID, "the URL is not valid");
		return advise(err, "write it as SCHEME://[USER@]HOST[:PORT]/PATH");
	}
	for (size_t end = strlen(path); end && path[end - 1] == '/';)
		path[--end] = 0;
	client->path = path;
	put_format(&origin, "%s://%s", scheme, host);
	if (port)
		put_format(&origin, ":%s", port);
	else if (default_port)
		put_format(&origin, ":%u", default_port);
	client->origin = arena_strdup(&client->strings, buffer_string(&origin));
	return (client->origin && !origin.failed) || fail_no_memory(err);
}

static bool set_credentials(struct http_client *client, const struct http_options *options,
			    struct reel_error *err)
{
	const char *path = setting(options->password_file, "PERFREEL_PASSWORD_FILE");
	const char *user = client->user && *client->user ? client->user : options->default_user;
	SCOPED_BUFFER text = { 0 };

	if (!path) {
		put_text(&text, setting(NULL, "PERFREEL_PASSWORD") ?: "");
	} else if (!read_file(AT_FDCWD, path, &text)) {
		/* The name is left out, in case the password itself was given as the name. */
		fail_errno(err, "cannot read the password file");
		return advise(err, "check %s",
			      options->password_file ? "--password-file"
						     : "PERFREEL_PASSWORD_FILE");
	}
	while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
		text.size--;
	const char *password = buffer_string(&text);

	if (strlen(password) != text.size || strpbrk(password, "\r\n"))
		return fail(err, REEL_INVALID, "the password must be one line of text");
	if (user)
		return (SET(client, USERNAME, user) && SET(client, PASSWORD, password)) ||
		       fail_no_memory(err);
	return !*password ||
	       (SET(client, HTTPAUTH, CURLAUTH_BEARER) && SET(client, XOAUTH2_BEARER, password)) ||
	       fail_no_memory(err);
}

static bool set_authorities(struct http_client *client, const struct http_options *options,
			    struct reel_error *err)
{
	const char *path = setting(options->ca_file, "PERFREEL_CA_FILE");

	if (path && access(path, R_OK) != 0)
		return fail_errno(err, "cannot read the CA file %s", path);
	return !path || SET(client, CAINFO, path) ||
	       fail(err, REEL_UNSUPPORTED, "this machine's libcurl takes no CA file");
}

static bool set_timeouts(struct http_client *client, const struct http_options *options,
			 struct reel_error *err)
{
	const char *text = setting(NULL, "PERFREEL_HTTP_TIMEOUT");
	uint64_t seconds = options->timeout_seconds ?: DEFAULT_TIMEOUT_SECONDS;

	if (text && !parse_number(text, 1, 86400, &seconds, err)) {
		error_prefix(err, "PERFREEL_HTTP_TIMEOUT");
		return false;
	}
	return (SET(client, CONNECTTIMEOUT, (long)MIN(seconds, MAX_CONNECT_SECONDS)) &&
		SET(client, LOW_SPEED_LIMIT, (long)STALL_BYTES_PER_SECOND) &&
		SET(client, LOW_SPEED_TIME, (long)seconds)) ||
	       fail_no_memory(err);
}

static bool is_success(long status)
{
	return status / 100 == 2;
}

static size_t receive_body(char *bytes, UNUSED size_t one, size_t size, void *context)
{
	struct http_transfer *transfer = context;
	const struct http_request *request = transfer->request;
	struct http_client *client = transfer->client;
	struct http_reply *reply = transfer->reply;

	client->curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &reply->status);
	if (request->receive && is_success(reply->status)) {
		transfer->was_refused =
			!request->receive(request->context, bytes, size, transfer->err);
		return transfer->was_refused ? 0 : size;
	}
	size_t room = sizeof reply->text - 1 - strlen(reply->text);

	strncat(reply->text, bytes, MIN(size, room));
	/* Only the status matters now, and the body might never end. */
	return size <= room ? size : 0;
}

static int is_cancelled(void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
			UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	const struct http_client *client = context;

	return client->cancel && *client->cancel;
}

static bool start_session(struct http_client *client, struct reel_error *err)
{
	return ((client->easy = client->curl.easy_init()) && SET(client, NOSIGNAL, 1L) &&
		SET(client, ERRORBUFFER, client->failure) &&
		SET(client, USERAGENT, "perfreel/" PERFREEL_VERSION) &&
		SET(client, ACCEPT_ENCODING, "gzip") && SET(client, TCP_KEEPALIVE, 1L) &&
		SET(client, BUFFERSIZE, (long)(256 * KIB)) &&
		SET(client, WRITEFUNCTION, receive_body) && SET(client, NOPROGRESS, 0L) &&
		SET(client, XFERINFOFUNCTION, is_cancelled) && SET(client, XFERINFODATA, client)) ||
	       fail(err, REEL_SYSTEM, "cannot start a libcurl session");
}

struct http_client *http_open(const char *url, const char *scheme, unsigned default_port,
			      const struct http_options *options, struct reel_error *err)
{
	SCOPED(http_cleanup) struct http_client *client = NEW(struct http_client, err);

	if (!client)
		return NULL;
	client->cancel = options->cancel;
	return check_no_password(url, err) && libcurl_load(&client->curl, err) &&
			       parse_url(client, url, scheme, default_port, err) &&
			       start_session(client, err) &&
			       set_credentials(client, options, err) &&
			       set_authorities(client, options, err) &&
			       set_timeouts(client, options, err)
		       ? MOVE(client)
		       : NULL;
}

void http_close(struct http_client *client)
{
	if (!client)
		return;
	if (client->easy)
		client->curl.easy_cleanup(client->easy);
	arena_free(&client->strings);
	free(client);
}

const char *http_path(const struct http_client *client)
{
	return client->path;
}

static bool fail_transfer(const struct http_transfer *transfer, CURLcode code)
{
	const struct http_client *client = transfer->client;
	struct reel_error *err = transfer->err;

	if (code == CURLE_ABORTED_BY_CALLBACK)
		return fail_errnum(err, ECANCELED, "the request was stopped");
	fail(err, REEL_SYSTEM, "%s",
	     *client->failure ? client->failure : client->curl.easy_strerror(code));
	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return advise(err, "use the host name that the certificate has, and if a private "
				   "authority signed it, name its PEM file in PERFREEL_CA_FILE");
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_GOT_NOTHING:
		error_advise(err, "check that the port is the server's for %.*s",
			     (int)strcspn(client->origin, ":"), client->origin);
		break;
	case CURLE_OPERATION_TIMEDOUT:
		error_advise(
			err,
			"if the server is only slow, set PERFREEL_HTTP_TIMEOUT to more seconds");
		break;
	default:
		error_advise(err, "check that the server is running at %s", client->origin);
	}
	transfer->reply->is_transient = code != CURLE_UNSUPPORTED_PROTOCOL;
	return false;
}

static bool fail_status(struct http_reply *reply, struct reel_error *err)
{
	long status = reply->status;
	int length = strcspn(reply->text, "\r\n");

	reply->is_transient = status == 408 || status == 429 || status / 100 == 5;
	fail(err, REEL_SYSTEM, "HTTP status %ld%s%.*s", status, length ? ": " : "", length,
	     reply->text);
	if (status / 100 == 3)
		return advise(err, "redirects are not followed, so give the final address");
	if (status == 401 || status == 403)
		return advise(err, HTTP_CREDENTIALS_ADVICE);
	return false;
}

static CURLcode perform(struct http_transfer *transfer, const char *url)
{
	struct http_client *client = transfer->client;
	const struct http_request *request = transfer->request;
	/* Waiting for "100 Continue" costs a round trip. */
	struct curl_slist *headers = client->curl.slist_append(NULL, "Expect:");
	CURLcode code = CURLE_OUT_OF_MEMORY;
	bool ok = headers;

	for (const char *const *header = request->headers; ok && header && *header; header++)
		ok = client->curl.slist_append(headers, *header);
	if (ok && SET(client, URL, url) && SET(client, HTTPHEADER, headers) &&
	    SET(client, POSTFIELDSIZE_LARGE, (curl_off_t)request->size) &&
	    SET(client, POSTFIELDS, request->body ?: "") && SET(client, WRITEDATA, transfer))
		code = client->curl.easy_perform(client->easy);
	client->curl.slist_free_all(headers);
	return code;
}

bool http_post(struct http_client *client, const struct http_request *request,
	       struct http_reply *reply, struct reel_error *err)
{
	struct http_transfer transfer = { client, request, reply, err };
	SCOPED_BUFFER url = { 0 };

	*reply = (struct http_reply){ 0 };
	client->failure[0] = 0;
	put_format(&url, "%s%s", client->origin, request->target);
	const char *text = buffer_string(&url);
	CURLcode code = url.failed ? CURLE_OUT_OF_MEMORY : perform(&transfer, text);

	if (transfer.was_refused)
		return false;
	if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
		return fail_transfer(&transfer, code);
	client->curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &reply->status);
	if (!is_success(reply->status))
		return fail_status(reply, err);
	/* Without a receiver, a write error means only that the body was not read to its end. */
	return code == CURLE_OK || !request->receive || fail_transfer(&transfer, code);
}

void put_url_encoded(struct buffer *b, const char *text)
{
	for (; *text; text++)
		if ((isascii(*text) && isalnum(*text)) || strchr("-._~", *text))
			put_u8(b, *text);
		else
			put_format(b, "%%%02X", (uint8_t)*text);
}
