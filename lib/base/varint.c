// SPDX-License-Identifier: MIT
#include "base/varint.h"

#include <string.h>

#define MORE_FOLLOWS 0x80

bool varints_pack(const void *object, size_t size, uint8_t *out, size_t room)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, (const char *)object + at, sizeof(word));
		do {
			if (!room--)
				return false;
			*out++ = (word & 0x7f) | (word > 0x7f ? MORE_FOLLOWS : 0);
		} while (word >>= 7);
	}
	return true;
}

void varints_unpack(const uint8_t *packed, void *object, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;
		unsigned int shift = 0;

		do {
			word |= (uint64_t)(*packed & 0x7f) << shift;
			shift += 7;
		} while (*packed++ & MORE_FOLLOWS);
		memcpy((char *)object + at, &word, sizeof(word));
	}
}
