/* Cuts the C of a print format into tokens. */
#pragma once

#include "base/buffer.h"

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_CHARACTER, TOKEN_SIGN };

struct token {
	enum token_kind kind;
	const char *text; /* as written, quotes included; the source goes on after it */
	size_t length;
};

/* The first token of NUL-terminated source. A quote that is never closed is a TOKEN_SIGN. */
struct token token_first(const char *source);

static inline struct token token_after(struct token token)
{
	return token_first(token.text + token.length);
}

static inline bool token_is(struct token token, const char *text)
{
	return strncmp(token.text, text, token.length) == 0 && text[token.length] == 0;
}

/* What a string or a character stands for. */
void put_unquoted(struct buffer *b, struct token token);
