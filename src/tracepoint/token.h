/* The tokenizer for the C expressions of a print format. */
#pragma once

#include "base/buffer.h"

enum c_token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_CHARACTER,
	TOKEN_PUNCTUATOR
};

struct c_token {
	enum c_token_kind kind;
	const char *text; /* points into the source; includes any quotes */
	size_t length;
};

/* Returns the first token of a NUL-terminated source. An unclosed quote is a TOKEN_PUNCTUATOR. */
struct c_token token_first(const char *source);

static inline struct c_token token_after(struct c_token token)
{
	return token_first(token.text + token.length);
}

static inline bool token_is(struct c_token token, const char *text)
{
	return strncmp(token.text, text, token.length) == 0 && text[token.length] == 0;
}

/* Appends the value of a string or character literal, with its escapes resolved. */
void put_unquoted(struct buffer *b, struct c_token token);
