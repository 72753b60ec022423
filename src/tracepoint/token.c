#include "tracepoint/token.h"

#include "tracepoint/c_type.h"

static struct c_token quoted_token(const char *text)
{
	size_t at = 1;

	for (; text[at] && text[at] != *text; at++)
		at += text[at] == '\\' && text[at + 1];
	if (!text[at])
		return (struct c_token){ .kind = TOKEN_PUNCTUATOR, .text = text, .length = 1 };
	return (struct c_token){
		.kind = *text == '"' ? TOKEN_STRING : TOKEN_CHARACTER,
		.text = text,
		.length = at + 1,
	};
}

struct c_token token_first(const char *source)
{
	static const char pairs[][3] = { "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||" };
	const char *text = source;
	size_t length = 0;

	while (*text == ' ' || *text == '\t' || *text == '\n')
		text++;
	if (!*text)
		return (struct c_token){ .kind = TOKEN_END, .text = text };
	if (*text == '"' || *text == '\'')
		return quoted_token(text);
	while (is_identifier_char(text[length]))
		length++;
	if (length)
		return (struct c_token){
			.kind = *text <= '9' ? TOKEN_NUMBER : TOKEN_NAME,
			.text = text,
			.length = length,
		};
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (text[0] == pairs[i][0] && text[1] == pairs[i][1])
			return (struct c_token){ .kind = TOKEN_PUNCTUATOR,
						 .text = text,
						 .length = 2 };
	return (struct c_token){ .kind = TOKEN_PUNCTUATOR, .text = text, .length = 1 };
}

static char escaped(char letter)
{
	switch (letter) {
	case 'n':
		return '\n';
	case 't':
		return '\t';
	case 'r':
		return '\r';
	case '0':
		return 0;
	default:
		return letter;
	}
}

void put_unquoted(struct buffer *b, struct c_token token)
{
	for (size_t at = 1; at + 1 < token.length; at++) {
		bool is_escape = token.text[at] == '\\';

		at += is_escape;
		put_u8(b, is_escape ? escaped(token.text[at]) : token.text[at]);
	}
}
