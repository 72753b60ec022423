/* The integer types of the kernel's C, as far as tracepoint formats need them. */
#pragma once

#include "base/common.h"

/* Every value is held in 64 bits, extended as its type demands. */
struct c_type {
	uint8_t size;
	bool is_signed;
};

/* What the recorded kernel was built for. */
struct kernel_abi {
	uint8_t long_size;
	bool swap;
};

#define C_INT ((struct c_type){ 4, true })

static inline uint64_t c_convert(uint64_t value, struct c_type type)
{
	unsigned unused = 64 - 8 * type.size;

	if (!unused)
		return value;
	return type.is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
			      : value << unused >> unused;
}

/* The type in which an operator works on these two. */
struct c_type c_common_type(struct c_type a, struct c_type b);
/* Reads a name such as "const unsigned long" or "struct page *". False if its size is not known. */
bool c_type_named(const char *name, size_t length, uint8_t long_size, struct c_type *type);

static inline bool is_name_character(char character)
{
	return character == '_' || (character >= '0' && character <= '9') ||
	       ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}
