/* Recovers from names what our exporters put into them. */
#pragma once

#include "profile/profile.h"

/* The value of two hexadecimal digits, or -1. */
int hex_pair_value(const uint8_t digits[2]);

/* Appends the text with its \xNN escapes undone. Only the escapes that our exporters write are
 * undone: those of unprintable bytes, and of the characters in `also`. Any other is literal text,
 * as in systemd's "a\x2db". */
void put_unescaped(struct buffer *b, struct cursor text, const char *also);

/* See CODE_PSEUDO. */
bool is_pseudo_frame_name(const char *name);

/* The DSO for code of this kind that has no mapping. PROFILE_NONE when memory runs out. */
uint32_t import_unknown_dso(struct profile *profile, enum code_kind kind);
