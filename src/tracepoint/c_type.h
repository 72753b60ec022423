/* The integer types of kernel C, to the extent that tracepoint formats need them. */
#pragma once

#include "base/common.h"

/* Every value is held in 64 bits, sign- or zero-extended according to its type. */
struct c_type {
	uint8_t size;
	bool is_signed;
};

/* The ABI of the recorded kernel. */
struct kernel_abi {
	uint8_t long_size;
	bool swap;
};

#define C_INT ((struct c_type){ .size = 4, .is_signed = true })

static inline uint64_t c_convert(uint64_t value, struct c_type type)
{
	unsigned unused = 64 - 8 * type.size;

	if (!unused)
		return value;
	return type.is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
			      : value << unused >> unused;
}

/* Applies C's usual arithmetic conversions. */
struct c_type c_common_type(struct c_type a, struct c_type b);
/* Parses a type name such as "const unsigned long" or "struct page *". Returns false if the type's
 * size is unknown. */
bool c_type_parse(const char *name, size_t length, uint8_t long_size, struct c_type *type);

static inline bool is_identifier_char(char character)
{
	return character == '_' || (character >= '0' && character <= '9') ||
	       ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}
