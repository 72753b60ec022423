#include "tracepoint/token.h"

#include "tracepoint/c_type.h"

static struct token quoted_token(const char *text)
{
	size_t at = 1;

	for (; text[at] && text[at] != *text; at++)
		at += text[at] == '\\' && text[at + 1];
	if (!text[at])
		return (struct token){ TOKEN_SIGN, text, 1 };
	return (struct token){ *text == '"' ? TOKEN_STRING : TOKEN_CHARACTER, text, at + 1 };
}

struct token token_first(const char *source)
{
	static const char pairs[][3] = { "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||" };
	const char *text = source;
	size_t length = 0;

	while (*text == ' ' || *text == '\t' || *text == '\n')
		text++;
	if (!*text)
		return (struct token){ TOKEN_END, text, 0 };
	if (*text == '"' || *text == '\'')
		return quoted_token(text);
	while (is_name_character(text[length]))
		length++;
	if (length)
		return (struct token){ *text <= '9' ? TOKEN_NUMBER : TOKEN_NAME, text, length };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (text[0] == pairs[i][0] && text[1] == pairs[i][1])
			return (struct token){ TOKEN_SIGN, text, 2 };
	return (struct token){ TOKEN_SIGN, text, 1 };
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

void put_unquoted(struct buffer *b, struct token token)
{
	for (size_t at = 1; at + 1 < token.length; at++) {
		bool is_escape = token.text[at] == '\\';

		at += is_escape;
		put_u8(b, is_escape ? escaped(token.text[at]) : token.text[at]);
	}
}
