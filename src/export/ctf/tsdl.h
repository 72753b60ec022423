/* Generates TSDL, the language of a CTF 1.8 trace's metadata file. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "format/feature_values.h"

struct tsdl_integer {
	uint8_t size; /* bytes */
	bool is_signed, is_hex;
};

#define TSDL_U32 ((struct tsdl_integer){ .size = 4 })
#define TSDL_S32 ((struct tsdl_integer){ .size = 4, .is_signed = true })
#define TSDL_U64 ((struct tsdl_integer){ .size = 8 })
#define TSDL_HEX64 ((struct tsdl_integer){ .size = 8, .is_hex = true })

/* An event class under construction. A field is renamed if its name is a keyword or a duplicate. */
struct tsdl_class {
	struct buffer text;
	struct intern names;
};

void tsdl_class_begin(struct tsdl_class *class, const char *name);
void tsdl_number(struct tsdl_class *class, struct tsdl_integer type, const char *name);
void tsdl_string(struct tsdl_class *class, const char *name);
void tsdl_array(struct tsdl_class *class, struct tsdl_integer type, const char *name, size_t count);
/* Declares two fields: a u32 count, and that many numbers. */
void tsdl_sequence(struct tsdl_class *class, struct tsdl_integer type, const char *name,
		   const char *count_name);
/* Frees the class and sets *id to its index in `classes`. Equal classes share an id. */
bool tsdl_class_end(struct tsdl_class *class, struct intern *classes, uint32_t *id,
		    struct reel_error *err);

/* Appends everything but the event classes. With a `wall_clock`, readers show the time of day. */
void put_tsdl_preamble(struct buffer *b, const struct metadata *metadata, const uint8_t *uuid,
		       const struct clock_data *wall_clock);
void put_tsdl_classes(struct buffer *b, const struct intern *classes);
