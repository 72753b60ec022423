#include "tracepoint/pointee.h"

#include "base/digits.h"
#include "tracepoint/expression.h"

/* These are Linux's values, regardless of the machine that reads the recording. */
enum { FAMILY_INET = 2, FAMILY_INET6 = 10, SOCKADDR_IN6_SIZE = 28, MAX_DUMP = 64 };

static void put_ipv4(struct buffer *b, const uint8_t *address, bool reversed, bool padded)
{
	for (unsigned i = 0; i < 4; i++) {
		unsigned part = address[reversed ? 3 - i : i];

		put_text(b, i ? "." : "");
		put_repeated(b, '0', padded ? (part < 100) + (part < 10) : 0);
		put_decimal(b, part);
	}
}

static unsigned group_at(const uint8_t *address, unsigned index)
{
	return address[2 * index] << 8 | address[2 * index + 1];
}

/* Uses the RFC 5952 form, which omits the longest run of zero groups. */
static void put_compressed_ipv6(struct buffer *b, const uint8_t *address)
{
	bool is_mapped = memcmp(address, (uint8_t[12]){ [10] = 0xff, 0xff }, 12) == 0;
	bool is_isatap =
		(group_at(address, 4) | 0x0200) == 0x0200 && group_at(address, 5) == 0x5efe;
	unsigned groups = is_mapped || is_isatap ? 6 : 8, gap = groups, gap_length = 1;

	for (unsigned i = 0, run = 0; i < groups; i++) {
		run = group_at(address, i) ? 0 : run + 1;
		if (run > gap_length) {
			gap = i + 1 - run;
			gap_length = run;
		}
	}
	for (unsigned i = 0; i < groups; i++) {
		if (i == gap) {
			put_text(b, i ? ":" : "::");
			i += gap_length - 1;
			continue;
		}
		put_hex(b, group_at(address, i));
		put_text(b, i < 7 ? ":" : "");
	}
	if (groups == 6)
		put_ipv4(b, address + 12, false, false);
}

static void put_ipv6(struct buffer *b, const uint8_t *address, const char *extension)
{
	if (*extension == 'I' && strchr(extension, 'c')) {
		put_compressed_ipv6(b, address);
		return;
	}
	for (unsigned i = 0; i < 8; i++) {
		put_text(b, i && *extension == 'I' ? ":" : "");
		put_hex_digits(b, group_at(address, i), 4);
	}
}

static void put_socket_address(struct buffer *b, const uint8_t *address, const char *extension,
			       struct kernel_abi abi)
{
	unsigned family = load_u16(address, abi.swap);
	bool with_port = strchr(extension, 'p');

	if (family == FAMILY_INET) {
		put_ipv4(b, address + 4, false, *extension == 'i');
	} else if (family == FAMILY_INET6) {
		put_text(b, with_port ? "[" : "");
		put_ipv6(b, address + 8, extension);
		put_text(b, with_port ? "]" : "");
	} else {
		return;
	}
	if (with_port) {
		put_u8(b, ':');
		put_decimal(b, group_at(address, 1));
	}
}

static void put_ip_address(struct buffer *b, const uint8_t *address, const char *extension,
			   struct kernel_abi abi)
{
	bool little_endian = abi.swap != (BYTE_ORDER == LITTLE_ENDIAN);

	if (extension[1] == '4')
		put_ipv4(b, address, extension[2] == 'l' || (extension[2] == 'h' && little_endian),
			 *extension == 'i');
	else if (extension[1] == '6')
		put_ipv6(b, address, extension);
	else
		put_socket_address(b, address, extension, abi);
}

static void put_mac_address(struct buffer *b, const uint8_t *address, const char *extension)
{
	const char *separator = *extension == 'm' ? "" : extension[1] == 'F' ? "-" : ":";

	for (unsigned i = 0; i < 6; i++) {
		put_text(b, i ? separator : "");
		put_hex_digits(b, address[extension[1] == 'R' ? 5 - i : i], 2);
	}
}

static void put_uuid(struct buffer *b, const uint8_t *uuid, const char *extension)
{
	static const uint8_t little_endian_order[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	bool little_endian = (extension[1] | 0x20) == 'l';
	const char *digits = extension[1] == 'B' || extension[1] == 'L' ? "0123456789ABCDEF"
									: "0123456789abcdef";

	for (unsigned i = 0; i < 16; i++) {
		uint8_t byte = uuid[little_endian && i < 8 ? little_endian_order[i] : i];

		put_text(b, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "");
		put_u8(b, digits[byte >> 4]);
		put_u8(b, digits[byte & 15]);
	}
}

static void put_hex_dump(struct buffer *b, struct field_bytes bytes, char style)
{
	const char *separator = style == 'C' ? ":" : style == 'D' ? "-" : style == 'N' ? "" : " ";

	for (size_t i = 0; i < bytes.size && i < MAX_DUMP; i++) {
		put_text(b, i ? separator : "");
		put_hex_digits(b, bytes.data[i], 2);
	}
}

bool shows_pointee(const char *extension)
{
	return *extension && strchr("IiMmUhb", *extension);
}

void put_pointee(struct buffer *b, const char *extension, struct field_bytes bytes, size_t width,
		 struct kernel_abi abi)
{
	uint8_t padded_bytes[SOCKADDR_IN6_SIZE] = { 0 };

	memcpy(padded_bytes, bytes.data, MIN(bytes.size, sizeof padded_bytes));
	switch (*extension) {
	case 'I':
	case 'i':
		put_ip_address(b, padded_bytes, extension, abi);
		break;
	case 'M':
	case 'm':
		put_mac_address(b, padded_bytes, extension);
		break;
	case 'U':
		put_uuid(b, padded_bytes, extension);
		break;
	case 'h':
		bytes.size = MIN(bytes.size, width);
		put_hex_dump(b, bytes, extension[1]);
		break;
	default:
		bytes.size = MIN(bytes.size, align_up((width + 7) / 8, abi.long_size));
		(extension[1] == 'l' ? put_bit_list : put_bit_mask)(b, bytes, abi);
	}
}
