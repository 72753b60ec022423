#include "fleet/clickhouse/where.h"

#include <fnmatch.h>

#include "fleet/clickhouse/client.h"

/* No hexadecimal text has it. */
#define MATCHES_NOTHING "x"

/* The length of the bracket expression at the start of the glob, or 0 if it is not closed. */
static size_t bracket_length(const char *glob)
{
	const char *at = glob + 1;

	at += *at == '!' || *at == '^';
	at += *at == ']';
	for (; *at && *at != ']'; at++) {
		const char closer[] = { at[1], ']', 0 };
		bool opens_class = *at == '[' && at[1] && strchr(":.=", at[1]);
		const char *end = opens_class ? strstr(at + 2, closer) : NULL;

		at = end ? end + 1 : at + (*at == '\\' && at[1]);
	}
	return *at ? at + 1 - glob : 0;
}

/* fnmatch itself says which bytes it takes, so ranges and classes mean what they do in a file. */
static void put_bracket(struct buffer *regex, const char *glob, size_t length)
{
	SCOPED_FREE char *bracket = strndup(glob, length);

	regex->failed |= !bracket;
	put_text(regex, "(" MATCHES_NOTHING);
	for (unsigned byte = 1; bracket && byte <= UINT8_MAX; byte++)
		if (fnmatch(bracket, (const char[]){ (char)byte, 0 }, 0) == 0)
			put_format(regex, "|%02X", byte);
	put_u8(regex, ')');
}

/* The server's patterns count characters, and a glob counts bytes. So this one is for the label's
 * hexadecimal text, and needs no quoting either. */
static void put_hex_regex(struct buffer *regex, const char *glob)
{
	put_u8(regex, '^');
	for (; *glob; glob++) {
		size_t length = *glob == '[' ? bracket_length(glob) : 0;

		if (length) {
			put_bracket(regex, glob, length);
			glob += length - 1;
		} else if (*glob == '*' || *glob == '?') {
			put_text(regex, *glob == '*' ? "(..)*" : "..");
		} else if (*glob == '\\' && !glob[1]) {
			put_text(regex, MATCHES_NOTHING);
		} else {
			glob += *glob == '\\';
			put_format(regex, "%02X", (uint8_t)*glob);
		}
	}
	put_u8(regex, '$');
}

/* A missing key has the index 0, and so the empty value. */
static void put_label_value(struct buffer *sql, const char *key)
{
	put_text(sql, "series.label_values[indexOf(series.label_keys, ");
	put_sql_string(sql, key);
	put_text(sql, ")]");
}

static void put_condition(struct buffer *sql, const struct label_condition *condition)
{
	put_text(sql, condition->is_negated ? "NOT " : "");
	if (strpbrk(condition->glob, "*?[\\")) {
		put_text(sql, "match(hex(");
		put_label_value(sql, condition->key);
		put_text(sql, "), '");
		put_hex_regex(sql, condition->glob);
		put_text(sql, "')");
	} else {
		put_label_value(sql, condition->key);
		put_text(sql, " = ");
		put_sql_string(sql, condition->glob);
	}
}

void put_sql_conditions(struct buffer *sql, const struct conditions *conditions)
{
	const struct label_condition *list = conditions->list.items;
	size_t count = conditions->list.count;

	for (size_t i = 0; i < count; i++) {
		put_text(sql, list[i].is_alternative ? " OR " : " AND (");
		put_condition(sql, &list[i]);
		put_text(sql, i + 1 < count && list[i + 1].is_alternative ? "" : ")");
	}
}
